// The index works on ranks, since most curves sit on a plateau and their raw changes are far from
// normal. A trial's final standing among all trials is taken as a standard normal score, of which
// each rung reveals a further part of the variance. Its place at a rung gives the score's mean.
#include "policies/tuning/promoter.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

/// The budget that is left is worth this many deviations of the score.
constexpr double pacing = 0.7;

/// With no budget, as if this many whole trials were always left.
constexpr double trials_without_a_budget = 10;

// The share of the score's variance that is known at the first rung, and how it grows from there
// with the logarithm of progress.
constexpr double variance_told_first = 0.3;
constexpr double telling_power = 0.8;

constexpr std::size_t halving_ratio = 3;

/// In fiftieths of the length. The index pays for what it looks at, so it can look more often.
std::vector<double> rungs_for(EarlyStopping method, double length) {
    const auto parts =
        method == EarlyStopping::asha ? std::vector{1, 3, 9, 27} : std::vector{1, 2, 4, 8, 16, 30};
    std::vector<double> rungs;
    for (const int fiftieths : parts) {
        const double exact = length * fiftieths / 50;
        const double rung = length == std::floor(length) ? std::max(1.0, std::round(exact)) : exact;
        if (rung < length && (rungs.empty() || rung > rungs.back())) rungs.push_back(rung);
    }
    rungs.push_back(length);
    return rungs;
}

/// Those that were left behind at earlier rungs count as mostly worse.
double score_of(std::size_t better, std::size_t reached, std::size_t started) {
    const double field =
        std::sqrt(static_cast<double>(started + 1) * static_cast<double>(reached + 1));
    return normal_quantile((static_cast<double>(better) + 0.5) / field);
}

std::size_t finished_among(const Trials& trials) {
    return static_cast<std::size_t>(
        std::ranges::count(trials, TrialState::finished, &Trial::state));
}

}  // namespace

Promoter::Promoter(EarlyStopping method, double length)
    : method_(method), rungs_(rungs_for(method, length)) {}

/// The least-squares line through each trial's progress and cost.
void Promoter::fit_costs(const Trials& trials) {
    double count = 0;
    double sum_x = 0;
    double sum_xx = 0;
    double sum_y = 0;
    double sum_xy = 0;
    for (const Trial& trial : trials) {
        const double x = trial.curve.progress();
        const double y = trial.own_cost();
        if (trial.rung_losses.empty() || y <= 0) continue;
        ++count;
        sum_x += x;
        sum_xx += x * x;
        sum_y += y;
        sum_xy += x * y;
    }
    if (count == 0) return;
    const double slope = (count * sum_xy - sum_x * sum_y) / (count * sum_xx - sum_x * sum_x);
    const bool is_sound = std::isfinite(slope) && slope > 0 && slope * sum_x <= sum_y;
    per_progress_ = is_sound ? slope : sum_y / sum_x;
    start_up_cost_ = std::max(0.0, sum_y - per_progress_ * sum_x) / count;
}

std::optional<double> Promoter::whole_cost(const Trial& trial) const {
    const double usual = start_up_cost_ + cost_from(0);
    const double usual_so_far = usual - cost_from(std::min(trial.curve.progress(), rungs_.back()));
    if (usual_so_far <= 2 * start_up_cost_) return std::nullopt;
    return trial.own_cost() * usual / usual_so_far;
}

std::vector<double> Promoter::changes_to_come(const Trials& trials) const {
    std::vector<double> changes(rungs_.size());
    for (std::size_t rung = rungs_.size() - 1; rung-- > 0;) {
        std::vector<double> seen;
        for (const Trial& trial : trials) {
            if (trial.rung_losses.size() > rung + 1) {
                seen.push_back(trial.rung_losses[rung + 1] - trial.rung_losses[rung]);
            }
        }
        changes[rung] = changes[rung + 1] + (seen.empty() ? 0 : median(std::move(seen)));
    }
    return changes;
}

std::vector<Promoter::Contender> Promoter::contenders(const Situation& now) const {
    const auto loss_of = [&](TrialId id) { return now.trials[id].rung_losses.back(); };
    std::map<std::size_t, TrialId, std::greater<>> leaders;
    for (const TrialId id : now.trials.ids()) {
        const Trial& trial = now.trials[id];
        const bool is_waiting = trial.state == TrialState::paused || id == now.at_a_rung;
        if (!is_waiting || trial.rung_losses.empty()) continue;
        // Only a finished trial counts, so none goes on that the budget would cut short.
        const double cost =
            cost_from(trial.curve.progress()) + (id == now.at_a_rung ? 0 : start_up_cost_);
        if (cost > now.budget_left * (1 + 1e-9)) continue;
        TrialId& leader =
            leaders.try_emplace(std::min(trial.rung_losses.size(), rungs_.size() - 1) - 1, id)
                .first->second;
        if (loss_of(id) < loss_of(leader)) leader = id;
    }
    std::vector<Contender> all;
    for (const auto& [rung, id] : leaders) {
        Contender& contender = all.emplace_back(Contender{id, rung});
        for (const Trial& other : now.trials) {
            if (other.rung_losses.size() <= rung || other.state == TrialState::failed) continue;
            ++contender.reached;
            if (other.rung_losses[rung] < now.trials[id].rung_losses[rung]) ++contender.better;
        }
    }
    return all;
}

std::optional<TrialId> Promoter::choose(const Situation& now) {
    fit_costs(now.trials);
    const std::vector<Contender> waiting = contenders(now);
    if (waiting.empty()) return std::nullopt;
    // One that cannot wait for more to compare it with goes on if it is the best so far.
    if (!now.can_pause && waiting.front().better == 0) return waiting.front().id;

    const bool may_start =
        now.may_start_more && start_up_cost_ + cost_from(0) <= now.budget_left * (1 + 1e-9);
    if (method_ == EarlyStopping::gittins) return by_index(now, waiting, may_start);
    for (const Contender& one : waiting) {
        if (one.better < one.reached / halving_ratio) return one.id;
    }
    const bool must_finish_one =
        !may_start && (now.may_start_more || finished_among(now.trials) == 0);
    return must_finish_one ? std::optional(waiting.front().id) : std::nullopt;
}

/// In deviations of the score for a unit of cost.
double Promoter::rate_of_exchange(const Situation& now) const {
    const double whole = start_up_cost_ + cost_from(0);
    const double left = std::isfinite(now.budget_left) ? std::max(now.budget_left, whole)
                                                       : trials_without_a_budget * whole;
    std::vector<double> losses;
    for (const Trial& trial : now.trials) {
        if (now.loss_per_cost && trial.loss()) losses.push_back(trial.loss().value_or(0));
    }
    // The best of some tens of trials lies about two deviations from their median.
    const double deviation = losses.empty() ? 0 : (median(losses) - std::ranges::min(losses)) / 2;
    return deviation > 0 ? now.loss_per_cost.value_or(0) / deviation : pacing / left;
}

double Promoter::variance_told_at(std::size_t rung) const {
    const double way =
        std::log(rungs_[rung] / rungs_.front()) / std::log(rungs_.back() / rungs_.front());
    return std::lerp(variance_told_first, 1.0, std::pow(way, telling_power));
}

void Promoter::price_stages(double rate) {
    const double start = rate * (start_up_cost_ + per_progress_ * rungs_.front());
    const double whole = rate * (start_up_cost_ + cost_from(0));
    const auto is_near = [](double now, double then) { return std::abs(now - then) <= 0.1 * then; };
    if (is_near(start, priced_start_) && is_near(whole, priced_whole_)) return;
    priced_start_ = start;
    priced_whole_ = whole;
    std::vector<Stage> stages{{std::sqrt(variance_told_at(0)), start}};
    for (std::size_t rung = 1; rung < rungs_.size(); ++rung) {
        stages.push_back({std::sqrt(variance_told_at(rung) - variance_told_at(rung - 1)),
                          rate * per_progress_ * (rungs_[rung] - rungs_[rung - 1])});
    }
    offsets_ = staged_indices(stages);
}

std::optional<TrialId> Promoter::by_index(const Situation& now,
                                          const std::vector<Contender>& contenders,
                                          bool may_start) {
    if (per_progress_ <= 0) return now.at_a_rung;  // no cost has been metered yet
    const double rate = rate_of_exchange(now);
    price_stages(rate);
    const std::size_t finished = finished_among(now.trials);
    // What is left of a budget that no new trial can use is as good as free.
    const bool is_free = now.may_start_more && !now.loss_per_cost;
    double lowest = finished == 0 || is_free ? unlimited : score_of(0, finished, now.trials.size());
    if (may_start) lowest = std::min(lowest, offsets_.front());

    std::optional<TrialId> leader;
    for (const auto& [id, rung, reached, better] : contenders) {
        const double mean =
            std::sqrt(variance_told_at(rung)) * score_of(better, reached, now.trials.size());
        const double index =
            mean + offsets_[rung + 1] + (id == now.at_a_rung ? 0 : rate * start_up_cost_);
        if (index >= lowest) continue;
        lowest = index;
        leader = id;
    }
    return leader;
}

}  // namespace berth
