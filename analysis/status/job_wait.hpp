// Why a job has not started: the scheduler's own reason where the record has one, and otherwise
// only what the record shows for sure.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "analysis/status/run_status.hpp"

namespace berth::analysis {

struct JobWait {
    /// The name of a WaitReason, or else "starting", "resume" or "queued".
    std::string_view reason;
    std::string text;  ///< As in "it preempts low-2 in 3m53s".
    std::optional<JobId> other;
    Time until = unknown;
    bool is_estimated = false;  ///< `until` follows from jobs' estimates, and `text` leaves it out.
};

/// Requires a job that waits.
[[nodiscard]] JobWait wait_of(const RunStatus& status, const record::JobHistory& job);

/// What an estimated time adds to the wait's text, as in "; it may start in 5m00s (estimated)".
[[nodiscard]] std::string estimate_in(const JobWait& wait, Time now);

}  // namespace berth::analysis
