#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "record/rows/rows.hpp"
#include "runtime/engine/step_time_window.hpp"
#include "runtime/jobs/job_list.hpp"

namespace berth::runtime {

/// One try at a job, while it runs. The scheduler knows a place in the gang for each slot, but a
/// process may hold several, and lives on the first of its own.
struct Attempt {
    record::AttemptRow row;
    Slots slots;
    std::vector<std::int32_t> rank_at;  ///< For each of the slots; it never falls.
    StepTimeWindow paces;
    std::map<std::int32_t, ProcessExit> unhappy_exits;
    std::set<SlotId> silent_slots;
    Seconds stall_timeout = never;
    Time last_exit = -never;
    std::string loss;  ///< What took a slot or a process from it.

    /// Fills in how it ended. `job_folder` is the job's part of a path.
    void close(const AttemptEnded& ended, const Cluster& cluster, const JobRequest& request,
               const JobSpec& job);

    /// A rank that ended as one that has saved its work does not, if there is one.
    [[nodiscard]] std::optional<std::int32_t> rank_that_may_not_have_saved() const;
};

}  // namespace berth::runtime
