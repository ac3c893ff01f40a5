// Why a job that is queued has not started, as the scheduler sees it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "policies/core/ids.hpp"
#include "policies/core/time.hpp"

namespace berth {

enum class WaitReason : std::uint8_t {
    none,
    dependency,    ///< The other job must succeed first.
    held,          ///< The job waits for a cleaner grid until that time.
    out_of_time,   ///< The job could neither finish nor checkpoint before the time limit.
    slots_lost,    ///< Too few of the slots that the job needs are still in service.
    slots_busy,    ///< Too few of those slots are free.
    shape,         ///< Enough slots are free, but they lie in another shape.
    reserved,      ///< The free slots are kept for the other job.
    resting,       ///< Slots on which a job has failed rest until that time.
    preempts,      ///< The job will take the other job's slots at that time.
    handover,      ///< The job has been promised slots that the other job is leaving.
    behind,        ///< The order lets nothing pass the other job, which does not fit.
    ram,           ///< The slots are free, but too little of their nodes' memory is.
    max_parallel,  ///< As many members of the job's sweep as may be are under way.
    better_slot,   ///< Slots are free, but the jobs end sooner if this one waits for another kind.
    service,       ///< The job uses the run's service, which is not ready.
};
constexpr auto names_of(WaitReason /*tag*/) {
    return std::to_array<std::string_view>({"none", "dependency", "held", "out_of_time",
                                            "slots_lost", "slots_busy", "shape", "reserved",
                                            "resting", "preempts", "handover", "behind", "ram",
                                            "max_parallel", "better_slot", "service"});
}

struct Wait {
    JobId job{};
    WaitReason reason{};
    std::optional<JobId> other;

    /// Exact for `held` and `preempts`, the latest for `resting` and `handover`, and otherwise the
    /// start that the jobs' estimates imply: the other job's for `reserved`, or else the job's own.
    Time until = never;

    std::size_t free_slots = 0;  ///< The free slots of the kind that the job needs.

    friend bool operator==(const Wait&, const Wait&) = default;
};

[[nodiscard]] inline bool lacks_room(const Wait& wait) {
    return wait.reason == WaitReason::slots_busy || wait.reason == WaitReason::shape ||
           wait.reason == WaitReason::ram;
}

}  // namespace berth
