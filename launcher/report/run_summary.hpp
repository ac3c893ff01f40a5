// What a run's record says, job by job. These are measurements only; a Bill puts prices on them.
#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policies/accounting/ledger.hpp"
#include "runtime/record/record_reader.hpp"

namespace berth {

struct JobSummary {
    JobRow job;
    std::map<std::string, std::string> parameters;
    std::vector<AttemptRow> attempts;
    Slots ranks;                                        ///< Of the last attempt.
    std::vector<std::pair<SlotId, Interval>> holdings;  ///< Of all attempts.
    Account energy;

    std::size_t steps = 0;                ///< Of the last attempt's busiest rank.
    std::optional<Seconds> step_seconds;  ///< Medians over that attempt's ranks and steps.
    std::optional<Seconds> compute_seconds;
    std::optional<Seconds> collective_seconds;
    std::map<std::string, double> metrics;

    /// The time its attempts ran, without the waits between them.
    Seconds seconds = 0;

    [[nodiscard]] const std::string& kind() const {
        return job.sweep.empty() ? job.name : job.sweep;
    }

    /// What it got done, in time at a slowdown of 1. A retry that starts afresh undoes what came
    /// before.
    [[nodiscard]] Seconds work(Time end_of_run, const auto& slowdown_of) const {
        Seconds sum = 0;
        for (const AttemptRow& attempt : attempts) {
            if (job.checkpoints == 0 && job.state == JobState::succeeded) sum = 0;
            sum += (std::fmin(attempt.end, end_of_run) - attempt.start) / slowdown_of(attempt);
        }
        return sum;
    }
};

struct RunSummary {
    RunFolder folder;
    std::filesystem::path record;
    RunRow run;  ///< If it has no end of its own, the last moment that the record knows of.
    bool was_killed = false;
    std::vector<SiteRow> site;
    IdVector<SlotId, SlotRow> slots;
    std::map<SlotId, ScoreRow> slow_slots;  ///< The worst score with which each was named slow.
    IdVector<MeterId, MeterRow> meters;
    IdVector<JobId, JobSummary> jobs;
    Account unallocated;
    Account other;
    Account total;

    [[nodiscard]] Seconds seconds() const { return run.end - run.start; }
};

/// Throws InputError for a record whose tables contradict each other.
[[nodiscard]] RunSummary summarise(const RecordReader& record);

/// Requires that a row's id is one of `table`'s.
template <typename Id, typename T>
[[nodiscard]] T& referred_to(const RecordReader& record, IdVector<Id, T>& table, Id id) {
    if (!table.has(id)) record.reject("a row refers to a job, slot or meter that is not there");
    return table[id];
}

}  // namespace berth
