// What goes into the scheduler and what comes out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "policies/scheduling/job.hpp"

namespace berth {

/// New jobs, which take the next ids in order. They may wait for each other and for earlier jobs,
/// but not in a cycle, and each must fit the empty cluster.
struct Submitted {
    std::vector<JobRequest> jobs;
};

/// A rank and every process that it started are gone.
struct RankExited {
    JobId job{};
    RankExit exit;
};

/// Stop what runs, and start nothing more. A later one may shorten the grace.
struct Interrupted {
    Seconds longest_grace = never;
};

using Event = std::variant<Submitted, RankExited, Interrupted>;

enum class StopCause : std::uint8_t { rank_failed, timed_out, interrupted };

/// Start all of a job's ranks, rank i on slots[i].
struct StartAttempt {
    JobId job{};
    int attempt = 0;  ///< From 0.
    Slots slots;
    double slowdown = 1;  ///< As the placer expects it.
    std::string reason;
};

/// Ask the ranks on these slots to stop, and kill them after the grace.
struct StopAttempt {
    JobId job{};
    Slots slots;
    Seconds grace = 0;
    StopCause cause{};
};

/// The attempt's slots are free again.
struct AttemptEnded {
    JobId job{};
    std::optional<StopCause> cause;         ///< None if it succeeded.
    std::optional<RankExit> first_failure;  ///< With `rank_failed`.
    bool will_retry = false;  ///< The job is back in the queue. Otherwise a JobEnded follows.
};

struct JobEnded {
    JobId job{};
    JobState state{};
    std::optional<JobId> blocked_by;  ///< With `skipped`: the job that did not succeed.
};

/// Step the scheduler again at this time, if nothing happens sooner.
struct WakeAt {
    Time time = never;
};

using Action = std::variant<StartAttempt, StopAttempt, AttemptEnded, JobEnded, WakeAt>;

}  // namespace berth
