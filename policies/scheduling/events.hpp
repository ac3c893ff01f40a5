// What goes into the scheduler and what comes out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "policies/learning/observations.hpp"
#include "policies/placement/speed_model.hpp"
#include "policies/scheduling/job.hpp"
#include "policies/scheduling/wait.hpp"

namespace berth {

/// New jobs, which take the next ids in order. They may wait for each other and for earlier jobs,
/// but not in a cycle, and each must fit the empty cluster.
struct Submitted {
    std::vector<JobRequest> jobs;
};

/// Whether a rank exited as one that has saved does: with 0, with EX_TEMPFAIL, or as SIGTERM would
/// end it.
[[nodiscard]] constexpr bool is_a_clean_stop(int exit_code) {
    return exit_code == 0 || exit_code == 75 || exit_code == 143;
}

/// A rank and every process that it started are gone.
struct RankExited {
    JobId job{};
    RankExit exit;
};

/// Stop what runs, and start nothing more. A later interruption may shorten the grace.
struct Interrupted {
    Seconds longest_grace = never;
};

/// What a running job's ranks have reported of their steps since the last such event.
struct StepTimes {
    JobId job{};
    std::vector<Seconds> compute_seconds;  ///< Each rank's time for a typical step, or empty.
    /// The share of time in collectives, of the rank that waited least for the others.
    std::optional<double> collective_share;
    std::optional<Seconds> start_up;  ///< The time before the job's first step.
    std::uint32_t phase = 0;          ///< As in StepSample.
};

/// The recent use of one of the job's slots, by all its tenants together. Each tenant gets one.
struct Utilised {
    JobId job{};
    Utilisation use;
    Bytes ram_bytes = 0;  ///< The most host memory that the job's rank has held; 0 if unknown.
};

/// The job is not to run, or to run no more. The jobs that wait for it are skipped.
struct Cancelled {
    JobId job{};
    bool has_failed = false;  ///< For a standing job that runs, but does not do its work.
};

/// A job that has ended is to run again, with all its retries. It waits for its prerequisites anew,
/// so those that are revived with it come first. Queued jobs that come after it wait for it again.
struct Revived {
    JobId job{};
};

/// The running job has shown no progress for as long as it may.
struct Stalled {
    JobId job{};
};

/// The slots are out of service. A job that runs on them starts again elsewhere, and uses no retry.
struct SlotsLost {
    Slots slots;
};

/// The jobs that use the run's service may start.
struct ServiceOpened {};

using Event = std::variant<Submitted, RankExited, Interrupted, StepTimes, Utilised, Cancelled,
                           Revived, Stalled, SlotsLost, ServiceOpened>;

enum class StopCause : std::uint8_t {
    rank_failed,
    timed_out,
    stalled,
    interrupted,
    out_of_time,
    cancelled,
    lost,
    preempted,
    moved,
    parted,       ///< The job and its neighbours were no faster together than one after another.
    crowded_out,  ///< The job ran out of memory beside another, and is to run again alone.
    given_up,     ///< A standing job has ended by itself, or its service could not use it.
};

[[nodiscard]] constexpr bool is_failure(std::optional<StopCause> cause) {
    return cause == StopCause::rank_failed || cause == StopCause::timed_out ||
           cause == StopCause::stalled || cause == StopCause::given_up;
}

[[nodiscard]] inline bool is_let_go(const JobRequest& request, StopCause cause) {
    return request.is_standing &&
           (cause == StopCause::cancelled || cause == StopCause::interrupted ||
            cause == StopCause::out_of_time);
}

[[nodiscard]] constexpr JobState outcome_of(std::optional<StopCause> cause) {
    if (!cause) return JobState::succeeded;
    if (cause == StopCause::cancelled) return JobState::cancelled;
    return is_failure(cause) ? JobState::failed : JobState::interrupted;
}

/// Start all of a job's ranks, rank i on slots[i].
struct StartAttempt {
    JobId job{};
    int attempt = 0;  ///< From 0.
    Slots slots;
    double slowdown = 1;  ///< The slowdown that the placer expects.
    std::string reason;
    Sensitivity sensitivity;
    std::vector<double> scores;  ///< The slots' present scores for the job's class.
    /// The part of each slot that the job gets: what it asked for, or all after it was crowded out.
    double fraction = 1;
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
    std::optional<StopCause> cause;         ///< None if the attempt succeeded.
    std::optional<RankExit> first_failure;  ///< With `rank_failed` and `crowded_out`.
    bool will_retry = false;  ///< The job will start again. Otherwise a JobEnded follows.
    /// The attempt's time over what it would have taken with no neighbours, as far as is known.
    double crowding = 1;
};

struct JobEnded {
    JobId job{};
    JobState state{};
    std::optional<JobId> blocked_by;  ///< With `skipped`: the job that did not succeed.
};

/// The job waits for something other than its turn: `held` until a time, or `out_of_time` or
/// `slots_lost` for the rest of this run. Scheduler::waits gives the reasons that come and go.
struct JobWaits {
    Wait wait;
};

/// Jobs that failed on the slot have succeeded elsewhere, so the slot gets no more jobs.
struct SlotSetAside {
    SlotId slot{};
};

/// Step the scheduler again at this time, if nothing happens sooner.
struct WakeAt {
    Time time = never;
};

enum class ClassEvidence : std::uint8_t { utilisation, step_times };

/// A kind has a new class, which holds for those of its jobs whose class was a guess.
struct Classified {
    KindId kind{};
    ClassId job_class{};
    ClassEvidence evidence{};
};

using Action = std::variant<StartAttempt, StopAttempt, AttemptEnded, JobEnded, JobWaits,
                            SlotSetAside, WakeAt, Rescored, Classified, SpeedLearnt>;

}  // namespace berth
