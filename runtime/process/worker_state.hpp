#pragma once

#include <atomic>

#include "policies/core/time.hpp"

namespace berth::runtime {

/// Memory that a worker shares with its supervisors, so that these facts reach them even if the
/// worker is waiting for a file system, or is killed a moment later.
struct WorkerState {
    /// Tasks may run until then, on the monotonic clock, and are paused until the lease is renewed.
    /// This keeps a job from running twice at once when its worker is frozen or cut off.
    std::atomic<Seconds> lease_ends{never};

    /// The worker got SIGTERM, which a launcher soon follows with SIGKILL.
    std::atomic<bool> is_terminated{false};

    static_assert(std::atomic<Seconds>::is_always_lock_free);
};

}  // namespace berth::runtime
