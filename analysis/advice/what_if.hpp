// Replays a run as it was and with a change, and gives the difference.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/advice/saving.hpp"
#include "analysis/replay/replay.hpp"

namespace berth::analysis {

/// Replay::Options::members_per_job for a run that is worth advising on, found without a replay.
/// Nothing for a service, and for a run that is unfinished, mostly failed, too brief or too large.
[[nodiscard]] std::optional<std::size_t> coarseness_for(const RunSummary& run);

/// What advice may change.
struct Setup {
    Cluster cluster;  ///< The run's slots, and after them any more, which score 1 and cost nothing.
    std::vector<SimulatedJob> jobs;
    Slots released;  ///< Sorted. The run does not pay for these.
};

/// A sweep, or a job that is in none.
struct JobGroup {
    std::string name;
    std::vector<std::size_t> places;  ///< Among the setup's jobs.
    std::vector<JobId> members;       ///< In the record.
    Seconds slot_seconds = 0;
};

class WhatIf {
public:
    /// `costs` must outlive this. Throws InputError for a run that cannot be replayed.
    WhatIf(const RunCosts& costs, std::size_t members_per_job);

    [[nodiscard]] const RunCosts& costs() const { return *costs_; }
    [[nodiscard]] const Replay& replay() const { return replay_; }
    [[nodiscard]] const Saving& whole() const { return whole_; }
    [[nodiscard]] const Setup& as_it_was() const { return as_it_was_; }

    /// Those that held their slots longest come first.
    [[nodiscard]] const std::vector<JobGroup>& groups() const { return groups_; }

    /// Nothing if a job would not fit, if the replay would take too long, or if the one of the run
    /// as it was is far from the run itself.
    [[nodiscard]] std::optional<Saving> saving_of(const Setup& changed);

private:
    [[nodiscard]] Saving amounts_of(const Setup& setup, Seconds& makespan) const;
    void replay_as_it_was();

    const RunCosts* costs_;
    Replay replay_;
    Saving whole_;
    Setup as_it_was_;
    std::vector<JobGroup> groups_;
    Policy policy_;
    bool knows_the_truth_ = false;
    bool is_replayed_ = false;
    std::optional<Saving> baseline_;
};

/// As in `the 12 jobs of "train"` and `the job "prepare"`.
[[nodiscard]] std::string describe(const JobGroup& group);

/// Where a key for so many groups goes, as in "In that [[job]]".
[[nodiscard]] std::string in_their_tables(const WhatIf& what_if, std::size_t groups);

}  // namespace berth::analysis
