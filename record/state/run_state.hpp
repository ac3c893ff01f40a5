// Where a run stands, folded from its rows as they come. It keeps no samples, so it is small
// however long the run, and can follow a live one.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "record/rows/rows.hpp"

namespace berth::record {

struct JobHistory {
    JobRow row;
    std::optional<AttemptRow> last_attempt;
    Slots slots;                   ///< Of that attempt.
    Time asked_to_stop = unknown;  ///< That attempt, for the end of its leg.
    std::optional<std::int64_t> step;
    std::int64_t highest_step = no_number;
    std::int64_t highest_step_of_earlier_legs = no_number;
    std::vector<std::pair<std::size_t, double>> metrics;  ///< The latest of a few, by number.
    int failures = 0;                                     ///< That count against its retries.
    std::vector<JobRange> after;                          ///< As the last leg has it.
    bool is_replica = false;
};

struct RunState {
    IdVector<LegId, RunRow> legs;
    IdVector<SlotId, SlotRow> slots;
    IdVector<JobId, JobHistory> jobs;
    std::vector<SubmissionRow> submissions;
    std::vector<SiteRow> site;
    std::vector<std::string> metric_names;
    std::size_t meter_count = 0;
    std::size_t pool_count = 0;
    std::map<PoolId, Slots> pools;               ///< Of the last leg.
    std::map<MeterId, EnergyRow> last_readings;  ///< Of the last leg's meters.
    std::map<MeterId, MeterRow> last_meters;     ///< The last leg's.
    std::map<SlotId, CpuUseRow> last_cpu_use;
    Time last_moment = 0;
    std::string_view command = "run";  ///< That made it, and can go on with it.

    /// In the journal's order, or table by table. A row that refers to nothing is passed over.
    void apply(const Row& row);
};

}  // namespace berth::record
