// A job as the scheduler sees it: what it needs, and how it can end.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "policies/core/time.hpp"
#include "policies/placement/demand.hpp"

namespace berth {

/// Consecutive ids. A sweep whose members' ids are not consecutive takes several ranges.
using JobRange = IdRange<JobId>;

/// Jobs that another waits for.
struct Prerequisite : JobRange {
    /// What lets the other job start.
    enum class Until : std::uint8_t { succeeded, ended };

    Prerequisite(JobRange jobs, Until what = Until::succeeded) : JobRange(jobs), until(what) {}
    Prerequisite(std::size_t from, std::size_t past) : JobRange{from, past} {}

    Until until = Until::succeeded;
};

/// The same grace as torchrun's default.
inline constexpr Seconds default_grace = 30;

enum class JobState : std::uint8_t {
    queued,
    running,
    succeeded,
    failed,
    cancelled,
    skipped,
    interrupted,
};
constexpr auto names_of(JobState /*tag*/) {
    return std::to_array<std::string_view>(
        {"queued", "running", "succeeded", "failed", "cancelled", "skipped", "interrupted"});
}

/// Whether the job does not run now, and has yet to in this leg or the next.
[[nodiscard]] constexpr bool is_left_to_run(JobState state) {
    return state == JobState::queued || state == JobState::interrupted;
}

/// Whether the job's run is over for it, as it is not for one that was interrupted.
[[nodiscard]] constexpr bool has_ended(JobState state) {
    return state != JobState::running && !is_left_to_run(state);
}

/// What became of a job before the run was resumed.
struct JobPast {
    int attempts = 0;
    int failures = 0;
    /// Set if the job is not to run again. A request with nothing else set is a placeholder for an
    /// id.
    std::optional<JobState> outcome;
};

struct JobRequest {
    Demand demand;
    ClassId job_class{};
    KindId sweep{};  ///< The first kind of its sweep, which has more if it has been extended.
    std::vector<Prerequisite> after;
    int priority = 0;
    int retries = 0;
    std::optional<Seconds> estimate;
    Seconds deadline = never;  ///< Counted from the job's submission.
    Seconds hold = 0;          ///< The job does not start until this long after its submission.
    Seconds timeout = never;   ///< For each attempt.
    Seconds grace = default_grace;  ///< Between being asked to stop and being killed.

    bool checkpoints = false;     ///< Preempting or moving the job costs only a restart.
    bool is_standing = false;     ///< The job has no end of its own, so being let go is a success.
    bool awaits_service = false;  ///< The job does not start until the run's service is ready.
    /// Another of its kind is submitted when it ends, so a slot that it leaves idle is lost for
    /// good.
    bool has_successor = false;
    bool class_is_guess = false;
    std::optional<double> locality_penalty;

    /// What is learnt of one job holds for its kind: a sweep's members, or one model's jobs.
    KindId kind{};
    std::uint32_t max_parallel = 0;  ///< The most jobs of its sweep that run at once; 0 for any.
    /// The index of the job's value of each of its sweep's parameters.
    std::vector<std::uint32_t> point;

    JobPast past;
};

struct RankExit {
    std::size_t rank = 0;
    int code = 0;  ///< As a shell gives it: 128 + n after signal n.
    Time time = 0;
    bool was_stopped = false;  ///< The rank was told to stop, so its code is no verdict on it.
    bool was_lost = false;     ///< The rank died with its supervisor or its worker.
    bool was_out_of_memory = false;  ///< Its last words, or the way it died, say so.
};

}  // namespace berth
