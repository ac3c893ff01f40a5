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

/// A sweep's members have consecutive ids, so one range names them all.
using JobRange = IdRange<JobId>;

/// torchrun's default.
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

/// What became of a job before the run was resumed.
struct JobPast {
    int attempts = 0;
    int failures = 0;
    std::optional<JobState> outcome;  ///< If it is not to run again.
};

struct JobRequest {
    Demand demand;
    ClassId job_class{};
    std::vector<JobRange> after;  ///< Must all succeed first.
    int priority = 0;
    int retries = 0;
    std::optional<Seconds> estimate;
    Seconds deadline = never;       ///< From its submission.
    Seconds hold = 0;               ///< The same; it does not start before.
    Seconds timeout = never;        ///< For each attempt.
    Seconds grace = default_grace;  ///< Between being asked to stop and being killed.

    bool checkpoints = false;  ///< It loses nothing but a restart by being preempted or moved.
    bool is_standing = false;  ///< It has no end of its own, so to be let go is its success.
    bool class_is_guess = false;
    std::optional<double> locality_penalty;

    /// What is learnt of one job holds for its kind: a sweep's members, or one model's jobs.
    KindId kind{};
    std::vector<std::uint32_t> point;  ///< Which value it has of each of its sweep's parameters.

    JobPast past;
};

struct RankExit {
    std::size_t rank = 0;
    int code = 0;  ///< The shell's: 128 + n after signal n.
    Time time = 0;
    bool was_stopped = false;  ///< It had been told to stop, so its code says nothing about it.
    bool was_lost = false;  ///< It went with its supervisor or its worker, by no fault of its own.
};

}  // namespace berth
