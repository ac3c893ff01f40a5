#pragma once

#include <map>
#include <optional>

#include "runtime/engine/step_time_window.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::runtime {

/// One try at a job, while it runs. The scheduler knows a place in the gang for each slot, but a
/// rank may hold several slots.
struct Attempt {
    struct Rank {
        std::optional<TaskId> task;  ///< Until the rank has ended.
        bool is_silent = false;
    };

    record::AttemptRow row;
    Slots slots;
    std::vector<std::int32_t> rank_at;  ///< The rank on each of the slots, in rising order.
    std::vector<Rank> ranks;
    StepTimeWindow step_times;
    std::map<std::int32_t, ProcessExit> failed_exits;  ///< By rank.
    Seconds stall_timeout = never;
    Time last_exit = -never;
    Time killed_at = never;     ///< Once it is to stop.
    Time signalled_at = never;  ///< While its stop signal is being put off.
    std::string loss;           ///< What took a slot or a process from the attempt.

    /// A launcher's process holds several of the job's ranks, which are taken to be alike.
    void note_peak_ram(std::int32_t rank, const ProcessExit& exit, const JobSpec& job);

    /// Fills in the row's account of how the attempt ended.
    void close(const AttemptEnded& ended, const Cluster& cluster, const JobSpec& job);

    /// Often only one rank speaks for a job, so all must be silent. A rank's end is progress too.
    [[nodiscard]] bool has_stalled(Time now) const;

    /// A rank whose exit code is not that of one that has saved its work, if there is one.
    [[nodiscard]] std::optional<std::int32_t> rank_that_may_not_have_saved() const;
};

}  // namespace berth::runtime
