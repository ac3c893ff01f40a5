// A study's state and its rules. Like the scheduler it is pure, so `tune` and `simulate tune` drive
// the same one. Every loss is to be minimised.
#pragma once

#include <variant>

#include "policies/tuning/promoter.hpp"

namespace berth {

struct StudyRules {
    double budget = unlimited;
    std::size_t most_trials = std::numeric_limits<std::size_t>::max();
    std::optional<double> loss_per_cost;
    EarlyStopping early_stopping{};
    bool can_pause = false;
    /// A trial's length, in its units of progress. If unset, the first trial to finish sets it.
    std::optional<double> length;

    [[nodiscard]] TrialState halted_state() const {
        return can_pause ? TrialState::paused : TrialState::stopped;
    }
};

enum class Ending : std::uint8_t { budget, trials, price, exhausted, failures, silence };
constexpr auto names_of(Ending /*tag*/) {
    return std::to_array<std::string_view>(
        {"budget", "trials", "price", "exhausted", "failures", "silence"});
}

class Study {
public:
    struct Start {
        Point point;
    };
    struct Resume {
        TrialId trial{};
    };
    struct Wait {};

    /// A Question goes to a Searcher, and its answer to `weigh`.
    using Move = std::variant<Question, Start, Resume, Wait, Ending>;

    /// `inherited` is evidence from earlier studies. It guides the search, which begins with its
    /// best point.
    explicit Study(StudyRules rules, std::vector<Evidence> inherited = {});

    /// What to do with a free slot.
    [[nodiscard]] Move next();
    [[nodiscard]] Move weigh(Suggestion suggestion);

    /// Why the running trials must be stopped too, if they must.
    [[nodiscard]] std::optional<Ending> must_end() const;

    TrialId start(Point point);
    void charge(TrialId id, double cost);

    /// Treats the budget as used up, for when the spending can no longer be known.
    void call_budget_spent() { rules_.budget = std::min(rules_.budget, spent_ / 2); }

    /// The trial's cost so far stays spent, but is not learnt from.
    void write_off(TrialId id) { trials_[id].lost_cost = trials_[id].cost; }

    /// The trial begins again from nothing, as after its node was lost.
    void start_afresh(TrialId id);

    /// The trial's readings were not the ones to go by, and others will follow.
    void forget_readings(TrialId id);

    /// Adds a reading and judges the trial. A loss that is no number fails it.
    void report(TrialId id, LearningCurve::Reading reading);

    /// Adds a reading without judging the trial, as for the readings of an earlier leg.
    void note(TrialId id, LearningCurve::Reading reading);

    /// May pause or stop a trial that has reached a new rung.
    void judge(TrialId id);

    /// Fails the trial, unless it has already ended or been given up.
    void diverge(TrialId id);

    /// Whether a trial that has come so far with nothing but NaN is past hoping for a value.
    [[nodiscard]] bool is_overdue(double progress) const;

    /// How far that fold has gone in the trials that have left it, by the program's own count.
    [[nodiscard]] std::optional<double> length_of_fold(std::int32_t fold) const;

    [[nodiscard]] bool has_a_loss() const;

    void enter(TrialId id, TrialState state);

    /// Pauses or stops all running trials.
    void halt_all();

    /// Trials that share a small budget could spend it all with none finished. So before it is too
    /// late for the leader, this halts the others, and then returns true.
    bool make_sure_of_one();

    /// The trial will begin again when there is room.
    void retry(TrialId id);

    /// Resets the counts of failed and silent trials, as the program may have been mended.
    void forget_faults() { failures_ = silences_ = 0; }

    [[nodiscard]] const Trials& trials() const { return trials_; }
    [[nodiscard]] double spent() const { return spent_; }
    [[nodiscard]] std::size_t count(TrialState state) const {
        return counts_.at(static_cast<std::size_t>(state));
    }
    [[nodiscard]] std::optional<TrialId> best() const { return best_; }
    [[nodiscard]] std::vector<Evidence> evidence() const;

private:
    void adopt_length(double length);
    void place_rungs(const LearningCurve& curve);
    [[nodiscard]] std::optional<TrialId> promote(std::optional<TrialId> at_a_rung,
                                                 bool may_start_more);
    [[nodiscard]] Move wind_down(Ending reason);
    [[nodiscard]] bool has_stalled(std::size_t parameters) const;
    void halt(TrialId id);
    [[nodiscard]] std::optional<Ending> fault_of_the_program() const;
    [[nodiscard]] std::optional<TrialId> leader(bool may_begin_again) const;
    [[nodiscard]] std::optional<TrialId> halted_unjudged() const;

    StudyRules rules_;
    std::vector<Evidence> inherited_;
    Trials trials_;
    std::array<std::size_t, names_of(TrialState{}).size()> counts_{};
    std::optional<Promoter> promoter_;

    /// Where the first trial to reach each rung then was. Folds differ in length between trials, so
    /// the others are compared with it at that place, and not after as much progress.
    std::vector<LearningCurve::Place> rung_places_;
    std::optional<TrialId> best_;
    std::optional<TrialId> finisher_;  ///< The trial that runs alone, to its end.
    std::size_t failures_ = 0;
    std::size_t silences_ = 0;
    double spent_ = 0;
    std::optional<double> spent_at_last_look_;
    double spent_in_vain_ = 0;  ///< In units of loss, at the user's price.
    int doubts_ = 0;            ///< Suggestions in a row that were not worth their cost.
};

}  // namespace berth
