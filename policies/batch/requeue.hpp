// Whether a batch job whose run has stopped should ask for another allocation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "policies/scheduling/job.hpp"

namespace berth {

struct StoppedRun {
    bool is_live = false;
    std::size_t jobs_left = 0;
    bool must_serve_on = false;    ///< The run is a service, and was cut short.
    bool needs_its_owner = false;  ///< Only a person can raise a budget or free a disk.
    std::size_t legs = 0;
    std::size_t most_legs = 0;
    bool was_preempted = false;  ///< The last leg was not given the time to get anywhere.
};

enum class RequeueVerdict : std::uint8_t {
    still_going,
    nothing_left,
    needs_its_owner,
    too_many_legs,
    no_progress,
    serve_on,
    jobs_left,
};

[[nodiscard]] constexpr bool requeues(RequeueVerdict verdict) {
    return verdict == RequeueVerdict::serve_on || verdict == RequeueVerdict::jobs_left;
}

/// `any_job_got_further` may search a file system, so it is asked only if its answer decides.
[[nodiscard]] RequeueVerdict decide_requeue(const StoppedRun& run,
                                            const std::function<bool()>& any_job_got_further);

/// A job's last attempt in the leg that stopped.
struct AttemptProgress {
    JobState outcome{};
    bool is_replica = false;
    bool checkpoints = false;
    bool reached_a_later_step = false;  ///< Later than any that the job reached in earlier legs.
};

/// Whether the next leg would start from further on. `saved_a_file` too is asked only if need be.
[[nodiscard]] bool got_further(const AttemptProgress& attempt,
                               const std::function<bool()>& saved_a_file);

}  // namespace berth
