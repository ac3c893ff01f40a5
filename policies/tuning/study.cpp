#include "policies/tuning/study.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

/// With no loss from any trial, so many say that the fault is the program's.
constexpr std::size_t telling_failures = 8;
constexpr std::size_t telling_silences = 2;

/// The search for the lowest index is noisy, so one verdict is not enough.
constexpr int doubts_to_stop = 3;

/// On a rugged loss the model may see hope for ever. So the search is also doubted once it has
/// spent, beyond what its gains were worth, this share of the way from the median loss to the best.
constexpr double most_spent_in_vain = 0.25;

constexpr std::size_t least_readings_of_a_curve = 3;

// What is kept for the leader while no trial has finished: so many times what it seems to need, or
// if that is unknown, this share of the budget.
constexpr double margin_for_the_leader = 2;
constexpr double share_for_the_leader = 1.0 / 3;

bool is_halted(const Trial& trial) {
    return trial.state == TrialState::paused || trial.state == TrialState::stopped;
}

}  // namespace

Study::Study(StudyRules rules, std::vector<Evidence> inherited)
    : rules_(rules), inherited_(std::move(inherited)) {
    if (rules_.length) adopt_length(*rules_.length);
    for (Evidence& one : inherited_) one.may_be_tried = one.loss < unlimited;
}

void Study::adopt_length(double length) {
    Promoter promoter(rules_.early_stopping, length);
    if (rules_.early_stopping == EarlyStopping::none || promoter.rungs().size() < 2) return;
    promoter_ = std::move(promoter);
    if (best_) place_rungs(trials_[*best_].curve);
    for (Trial& trial : trials_) {
        place_rungs(trial.curve);
        trial.rung_losses = trial.curve.losses_at(rung_places_);
        trial.rungs_judged = trial.rung_losses.size();
    }
}

void Study::place_rungs(const LearningCurve& curve) {
    while (promoter_ && rung_places_.size() < promoter_->rungs().size()) {
        const auto place = curve.place_at(promoter_->rungs()[rung_places_.size()]);
        if (!place) return;
        rung_places_.push_back(*place);
    }
}

TrialId Study::start(Point point) {
    ++counts_.at(static_cast<std::size_t>(TrialState::running));
    return trials_.add({std::move(point)});
}

void Study::charge(TrialId id, double cost) {
    trials_[id].cost += cost;
    spent_ += cost;
    spent_in_vain_ += cost * rules_.loss_per_cost.value_or(0);
}

void Study::start_afresh(TrialId id) {
    write_off(id);
    forget_readings(id);
    trials_[id].rungs_judged = 0;
}

void Study::forget_readings(TrialId id) {
    trials_[id].curve = {};
    trials_[id].rung_losses.clear();
}

void Study::enter(TrialId id, TrialState state) {
    Trial& trial = trials_[id];
    if (state == TrialState::finished && !trial.loss()) state = TrialState::silent;
    --counts_.at(static_cast<std::size_t>(std::exchange(trial.state, state)));
    ++counts_.at(static_cast<std::size_t>(state));
    trial.rungs_judged = std::max(trial.rungs_judged, trial.rung_losses.size());
    if (state == TrialState::failed) ++failures_;
    if (state == TrialState::silent) ++silences_;
    if (id == finisher_ && state != TrialState::running) finisher_.reset();
    if (state != TrialState::finished) return;
    const double gain =
        (best_ ? trials_[*best_].loss().value_or(0) : unlimited) - trial.loss().value_or(0);
    if (gain > 0) {
        best_ = id;
        spent_in_vain_ = std::max(0.0, spent_in_vain_ - gain);
    }
    if (!promoter_ && !rules_.length &&
        trial.curve.readings().size() >= least_readings_of_a_curve) {
        adopt_length(trial.curve.progress());
    }
}

void Study::halt(TrialId id) {
    enter(id, rules_.halted_state());
}

void Study::halt_all() {
    for (const TrialId id : trials_.ids()) {
        if (trials_[id].state == TrialState::running) halt(id);
    }
}

void Study::retry(TrialId id) {
    start_afresh(id);
    enter(id, TrialState::stopped);
}

/// The one at the highest rung, or with no rungs the furthest on, and of those the best.
std::optional<TrialId> Study::leader(bool may_begin_again) const {
    const auto standing = [&](TrialId id) {
        const Trial& trial = trials_[id];
        return trial.rung_losses.empty()
                   ? std::tuple(std::size_t{0}, trial.curve.progress(), -trial.loss().value_or(0))
                   : std::tuple(trial.rung_losses.size(), 0.0, -trial.rung_losses.back());
    };
    std::optional<TrialId> found;
    for (const TrialId id : trials_.ids()) {
        const TrialState state = trials_[id].state;
        const bool may_go_on = state == TrialState::running || state == TrialState::paused ||
                               (may_begin_again && state == TrialState::stopped);
        if (may_go_on && (!found || standing(id) > standing(*found))) found = id;
    }
    return found;
}

bool Study::make_sure_of_one() {
    // As much again may be gone by the next look.
    const double stride = spent_ - std::exchange(spent_at_last_look_, spent_).value_or(spent_);
    if (best_ || !std::isfinite(rules_.budget) || count(TrialState::running) < 2) return false;
    const TrialId id = leader(false).value_or(TrialId{});
    const Trial& trial = trials_[id];
    const double cost = trial.own_cost();
    const double progress = trial.curve.progress();
    const double kept = rules_.length && progress > 0 && cost > 0
                            ? margin_for_the_leader * cost * (*rules_.length / progress - 1)
                            : share_for_the_leader * rules_.budget;
    if (rules_.budget - spent_ - stride > kept) return false;
    for (const TrialId other : trials_.ids()) {
        if (other != id && trials_[other].state == TrialState::running) halt(other);
    }
    finisher_ = id;
    return true;
}

/// One that was halted for want of budget, or is to be retried, if it could now finish.
std::optional<TrialId> Study::halted_unjudged() const {
    const double whole = best_ ? trials_[*best_].own_cost() : 0;
    for (const TrialId id : trials_.ids()) {
        const Trial& trial = trials_[id];
        if (!is_halted(trial) || (promoter_ && !trial.rung_losses.empty())) continue;
        const double done = trial.state == TrialState::paused ? trial.own_cost() : 0;
        if (std::max(0.0, whole - done) < rules_.budget - spent_) return id;
    }
    return std::nullopt;
}

void Study::note(TrialId id, LearningCurve::Reading reading) {
    Trial& trial = trials_[id];
    const bool went_back = reading.progress <= trial.curve.progress();
    trial.curve.add(reading);
    if (!promoter_) return;
    place_rungs(trial.curve);
    const std::size_t reached = trial.rung_losses.size();
    if (went_back || (reached < rung_places_.size() && reading.place() >= rung_places_[reached])) {
        trial.rung_losses = trial.curve.losses_at(rung_places_);
    }
}

void Study::report(TrialId id, LearningCurve::Reading reading) {
    if (!std::isfinite(reading.loss)) {
        diverge(id);
        return;
    }
    note(id, reading);
    judge(id);
}

void Study::judge(TrialId id) {
    Trial& trial = trials_[id];
    const std::size_t reached = trial.rung_losses.size();
    if (!promoter_ || reached <= trial.rungs_judged) return;
    trial.rungs_judged = reached;
    const bool is_at_its_end =
        reached == promoter_->rungs().size() || trial.curve.progress() >= promoter_->rungs().back();
    // A first reading that passes several rungs may well be the only one.
    const bool has_leapt = trial.curve.readings().size() == 1 && reached > 1;
    if (trial.state != TrialState::running || is_at_its_end || has_leapt || id == finisher_) return;
    const bool may_start_more = trials_.size() < rules_.most_trials && doubts_ < doubts_to_stop;
    if (promote(id, may_start_more) != id) halt(id);
}

void Study::diverge(TrialId id) {
    const TrialState state = trials_[id].state;
    if (state == TrialState::running || state == TrialState::paused) enter(id, TrialState::failed);
}

bool Study::has_a_loss() const {
    return std::ranges::any_of(trials_, [](const Trial& one) { return one.loss().has_value(); });
}

/// It is overdue where the longest trial has finished. A study that stops trials early waits only
/// for half of that, if that is twice as long as any trial has needed.
bool Study::is_overdue(double progress) const {
    std::optional<double> length;
    double latest_first_value = 0;
    for (const Trial& trial : trials_) {
        if (!trial.loss()) continue;
        latest_first_value = std::max(latest_first_value, trial.curve.readings().front().progress);
        if (trial.state != TrialState::finished && !rules_.length) continue;
        length = std::max(length.value_or(0), rules_.length.value_or(trial.curve.progress()));
    }
    if (!length) return false;
    const bool stops_early = rules_.early_stopping != EarlyStopping::none;
    return progress >= *length ||
           (stops_early && progress > std::max(*length / 2, 2 * latest_first_value));
}

std::optional<double> Study::length_of_fold(std::int32_t fold) const {
    std::optional<double> longest;
    for (const Trial& trial : trials_) {
        const std::optional<LearningCurve::Reading> last = trial.curve.end_of(fold);
        if (last) longest = std::max(longest.value_or(0), last->place().progress);
    }
    return longest;
}

std::optional<TrialId> Study::promote(std::optional<TrialId> at_a_rung, bool may_start_more) {
    if (!promoter_) return std::nullopt;
    // Trials that are in their last stage will not be stopped, so what they need is set aside.
    double left = rules_.budget - spent_;
    for (const TrialId id : trials_.ids()) {
        const Trial& trial = trials_[id];
        if (id == at_a_rung || trial.state != TrialState::running ||
            trial.rung_losses.size() + 1 < promoter_->rungs().size()) {
            continue;
        }
        left -= std::max(0.0, promoter_->whole_cost(trial).value_or(0) - trial.cost);
    }
    return promoter_->choose(
        {trials_, left, rules_.loss_per_cost, may_start_more, at_a_rung, rules_.can_pause});
}

std::optional<Ending> Study::fault_of_the_program() const {
    if (best_ || count(TrialState::paused) + count(TrialState::stopped) > 0) return std::nullopt;
    if (silences_ >= telling_silences) return Ending::silence;
    return failures_ >= telling_failures ? std::optional(Ending::failures) : std::nullopt;
}

std::optional<Ending> Study::must_end() const {
    // Faults come quickest, so they say nothing while a trial that began before them still runs.
    if (count(TrialState::running) == 0 && fault_of_the_program()) return fault_of_the_program();
    // Sums of costs that spend it exactly may be over by a rounding.
    return spent_ > rules_.budget * (1 + 1e-9) ? std::optional(Ending::budget) : std::nullopt;
}

std::vector<Evidence> Study::evidence() const {
    const std::vector<double> changes =
        promoter_ ? promoter_->changes_to_come(trials_) : std::vector<double>();
    std::vector<Evidence> all = inherited_;
    for (const Trial& trial : trials_) {
        if (trial.state == TrialState::running) continue;
        Evidence& one = all.emplace_back(Evidence{trial.point});
        if (trial.state == TrialState::finished) {
            one.loss = trial.loss();
            one.cost = trial.own_cost();
        } else if (trial.state == TrialState::failed || trial.state == TrialState::silent) {
            one.loss = unlimited;
        } else if (promoter_ && !trial.rung_losses.empty()) {
            const double forecast =
                trial.rung_losses.back() + changes[trial.rung_losses.size() - 1];
            one = {trial.point, forecast, promoter_->whole_cost(trial), false};
        }
    }
    return all;
}

Study::Move Study::next() {
    if (const auto ending = must_end()) return *ending;
    if (finisher_ && is_halted(trials_[*finisher_])) return Resume{*finisher_};
    if (finisher_ || fault_of_the_program()) return Wait{};
    // The metric may be misnamed. The trials that run will tell, and more would be wasted.
    if (silences_ > 0 && count(TrialState::running) > 0 && !has_a_loss()) return Wait{};
    if (const auto halted = halted_unjudged()) return Resume{*halted};
    if (const auto first = std::ranges::min_element(inherited_, {}, &Evidence::loss);
        trials_.empty() && first != inherited_.end() && first->may_be_tried) {
        return Start{first->point};
    }
    if (trials_.size() >= rules_.most_trials) return wind_down(Ending::trials);
    if (const auto paused = promote(std::nullopt, true)) return Resume{*paused};
    if (spent_ >= rules_.budget) return wind_down(Ending::budget);

    Question question{evidence(), {}, rules_.budget - spent_, rules_.loss_per_cost};
    for (const Trial& trial : trials_) {
        // Most will be stopped long before they have cost a whole trial, so nothing is set aside.
        if (trial.state == TrialState::running) {
            question.running.push_back({trial.point, promoter_ ? unlimited : trial.cost});
        }
    }
    return question;
}

bool Study::has_stalled(std::size_t parameters) const {
    if (!rules_.loss_per_cost || count(TrialState::finished) < 2 * (parameters + 1)) return false;
    std::vector<double> losses;
    for (const Trial& trial : trials_) {
        if (trial.state == TrialState::finished) losses.push_back(trial.loss().value_or(0));
    }
    const double best = std::ranges::min(losses);
    // Those that tie with the best, as on a plateau, say nothing of how far the loss can move.
    std::erase(losses, best);
    return !losses.empty() && spent_in_vain_ > most_spent_in_vain * (median(losses) - best);
}

Study::Move Study::weigh(Suggestion suggestion) {
    using Verdict = Suggestion::Verdict;
    if (suggestion.verdict == Verdict::exhausted) return wind_down(Ending::exhausted);
    if (suggestion.verdict == Verdict::unaffordable) return wind_down(Ending::budget);
    const bool is_doubted =
        suggestion.verdict == Verdict::not_worth_its_cost || has_stalled(suggestion.point.size());
    doubts_ = is_doubted ? doubts_ + 1 : 0;
    if (doubts_ >= doubts_to_stop) return wind_down(Ending::price);
    return Start{std::move(suggestion.point)};
}

/// Nothing new starts, but a result that is still to come may change that.
Study::Move Study::wind_down(Ending reason) {
    if (const auto paused = promote(std::nullopt, false)) return Resume{*paused};
    if (count(TrialState::running) > 0) return Wait{};
    if (!best_ && spent_ < rules_.budget) finisher_ = leader(true);
    return finisher_ ? Move(Resume{*finisher_}) : reason;
}

}  // namespace berth
