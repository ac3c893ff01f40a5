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
/// after it last heard from it. So until a timeout after it sent a beat that has been answered, the
/// worker knows that its ranks have been started nowhere else: that is its lease.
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

    void note(const BeatHeard& answer) {
        state_->lease_ends = answer.sent + timeout_;
        last_answer_ = clock_.read();
    }

    /// Must be asked often. The coordinator may only be suspended, and the ranks are paused
    /// meanwhile, so it is given much longer than a worker is.
    [[nodiscard]] bool has_lost_hope() {
        return clock_.read() - last_answer_ > timeouts_of_hope * timeout_;
    }

private:
    static constexpr double beats_per_timeout = 10;
    static constexpr double timeouts_of_hope = 10;

    Seconds timeout_;
    WorkerState* state_;
    Seconds due_ = -never;
    WakingClock clock_;
    Seconds last_answer_ = 0;
};

}  // namespace berth::runtime
