#include "policies/tuning/study.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace berth {
namespace {

/// With no loss from any trial, so many say that the fault is the program's.
constexpr std::size_t telling_failures = 8;
constexpr std::size_t telling_silences = 2;

/// The search for the lowest index is noisy, so one verdict is not enough.
constexpr int doubts_to_stop = 3;

constexpr std::size_t least_readings_of_a_curve = 3;

}  // namespace

Study::Study(StudyRules rules, std::vector<Evidence> inherited)
    : rules_(rules), inherited_(std::move(inherited)) {
    if (rules_.length) adopt_length(*rules_.length);
}

void Study::adopt_length(double length) {
    Promoter promoter(rules_.early_stopping, length);
    if (rules_.early_stopping == EarlyStopping::none || promoter.rungs().size() < 2) return;
    promoter_ = std::move(promoter);
    for (Trial& trial : trials_) trial.rung_losses = trial.curve.losses_at(promoter_->rungs());
}

TrialId Study::start(Point point) {
    ++counts_.at(static_cast<std::size_t>(TrialState::running));
    return trials_.add({std::move(point)});
}

void Study::charge(TrialId id, double cost) {
    trials_[id].cost += cost;
    spent_ += cost;
}

void Study::start_afresh(TrialId id) {
    write_off(id);
    trials_[id].curve = {};
    trials_[id].rung_losses.clear();
}

void Study::enter(TrialId id, TrialState state) {
    Trial& trial = trials_[id];
    if (state == TrialState::finished && !trial.loss()) state = TrialState::silent;
    --counts_.at(static_cast<std::size_t>(std::exchange(trial.state, state)));
    ++counts_.at(static_cast<std::size_t>(state));
    if (state != TrialState::finished) return;
    if (!best_ || trial.loss() < trials_[*best_].loss()) best_ = id;
    if (!promoter_ && !rules_.length &&
        trial.curve.readings().size() >= least_readings_of_a_curve) {
        adopt_length(trial.curve.progress());
    }
}

void Study::note(TrialId id, LearningCurve::Reading reading) {
    Trial& trial = trials_[id];
    const bool went_back = reading.progress <= trial.curve.progress();
    trial.curve.add(reading);
    if (!promoter_) return;
    const std::vector<double>& rungs = promoter_->rungs();
    const std::size_t reached = trial.rung_losses.size();
    if (went_back || (reached < rungs.size() && reading.progress >= rungs[reached])) {
        trial.rung_losses = trial.curve.losses_at(rungs);
    }
}

void Study::report(TrialId id, LearningCurve::Reading reading) {
    const Trial& trial = trials_[id];
    if (!std::isfinite(reading.loss)) {
        if (trial.state == TrialState::running || trial.state == TrialState::paused) {
            enter(id, TrialState::failed);
        }
        return;
    }
    const std::size_t reached = trial.rung_losses.size();
    note(id, reading);
    const bool is_at_a_rung = trial.rung_losses.size() > reached && promoter_ &&
                              trial.rung_losses.size() < promoter_->rungs().size();
    if (trial.state != TrialState::running || !is_at_a_rung) return;
    const bool may_start_more = trials_.size() < rules_.most_trials && doubts_ < doubts_to_stop;
    if (promote(id, may_start_more) != id) {
        enter(id, rules_.can_pause ? TrialState::paused : TrialState::stopped);
    }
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

std::optional<Ending> Study::must_end() const {
    const bool has_a_loss = best_ || count(TrialState::paused) + count(TrialState::stopped) > 0;
    if (!has_a_loss && count(TrialState::silent) >= telling_silences) return Ending::silence;
    // Failures come quickest, so they say nothing while a trial that began before them still runs.
    if (!has_a_loss && count(TrialState::failed) >= telling_failures &&
        count(TrialState::running) == 0) {
        return Ending::failures;
    }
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
            one.cost = trial.cost - trial.lost_cost;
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
    const bool has_a_loss = best_ || count(TrialState::paused) + count(TrialState::stopped) > 0;
    if (!has_a_loss && count(TrialState::failed) >= telling_failures) return Wait{};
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

Study::Move Study::weigh(Suggestion suggestion) {
    using Verdict = Suggestion::Verdict;
    if (suggestion.verdict == Verdict::exhausted) return wind_down(Ending::exhausted);
    if (suggestion.verdict == Verdict::unaffordable) return wind_down(Ending::budget);
    doubts_ = suggestion.verdict == Verdict::not_worth_its_cost ? doubts_ + 1 : 0;
    if (doubts_ >= doubts_to_stop) return wind_down(Ending::price);
    return Start{std::move(suggestion.point)};
}

/// Nothing new starts, but a result that is still to come may change that.
Study::Move Study::wind_down(Ending reason) {
    if (const auto paused = promote(std::nullopt, false)) return Resume{*paused};
    return count(TrialState::running) > 0 ? Move(Wait{}) : reason;
}

}  // namespace berth
