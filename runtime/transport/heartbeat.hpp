#pragma once

#include <optional>

#include "base/waking_clock.hpp"
#include "runtime/process/worker_state.hpp"
#include "runtime/transport/messages.hpp"

namespace berth::runtime {

inline constexpr Seconds default_heartbeat_timeout = 60;

/// MPI must reach every node, and a GPU's driver may take long to wake, before the first beat.
inline constexpr double timeouts_to_start = 5;

/// A worker's side of the heartbeat. The coordinator gives a worker up no sooner than a timeout
/// after the worker's last message. So for one timeout after sending a beat that was answered, the
/// worker knows that its tasks have been started nowhere else. That time is its lease.
class Heartbeat {
public:
    Heartbeat(Seconds timeout, WorkerState& state) : timeout_(timeout), state_(&state) {
        state_->lease_ends = -never;
    }

    [[nodiscard]] std::optional<Beat> beat_if_due() {
        const Seconds now = monotonic_seconds();
        if (now < due_) return std::nullopt;
        due_ = now + timeout_ / beats_per_timeout;
        return Beat{now};
    }

    void note(const BeatAck& answer) {
        state_->lease_ends = answer.sent + timeout_;
        last_answer_ = clock_.read();
    }

    /// Must be called often. The coordinator may only be suspended, and the ranks are paused
    /// meanwhile, so it is given much longer than a worker is.
    [[nodiscard]] bool is_coordinator_lost() {
        return clock_.read() - last_answer_ > timeouts_for_coordinator * timeout_;
    }

private:
    static constexpr double beats_per_timeout = 10;
    static constexpr double timeouts_for_coordinator = 10;

    Seconds timeout_;
    WorkerState* state_;
    Seconds due_ = -never;
    WakingClock clock_;
    Seconds last_answer_ = 0;
};

}  // namespace berth::runtime
