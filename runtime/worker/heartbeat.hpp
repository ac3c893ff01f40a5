#pragma once

#include <optional>

#include "runtime/base/waking_clock.hpp"
#include "runtime/control/messages.hpp"

namespace berth {

/// A worker's side of the heartbeat. The coordinator gives a worker up no sooner than a timeout
/// after it last heard from it. So until a timeout after it sent a beat that has been answered, the
/// worker knows that its ranks have been started nowhere else: that is its lease.
class Heartbeat {
public:
    /// With a timeout of `never` there are no beats, and the lease has no end.
    void start(Seconds timeout) {
        timeout_ = timeout;
        due_ = timeout == never ? never : -never;
        lease_ = {timeout == never ? never : -never};
        last_answer_ = clock_.read();
    }

    [[nodiscard]] std::optional<Beat> beat_if_due() {
        const Seconds now = monotonic_seconds();
        if (now < due_) return std::nullopt;
        due_ = now + timeout_ / beats_per_timeout;
        return Beat{now};
    }

    void note(const BeatHeard& answer) {
        lease_ = {answer.sent + timeout_};
        last_answer_ = clock_.read();
    }

    [[nodiscard]] Lease lease() const { return lease_; }

    /// Must be asked often. A coordinator may only be busy, and the ranks are paused meanwhile, so
    /// it is given much longer than a worker is.
    [[nodiscard]] bool has_lost_hope() {
        return clock_.read() - last_answer_ > timeouts_of_hope * timeout_;
    }

private:
    static constexpr double beats_per_timeout = 10;
    static constexpr double timeouts_of_hope = 10;

    Seconds timeout_ = never;
    Seconds due_ = never;
    Lease lease_;
    WakingClock clock_;
    Seconds last_answer_ = 0;
};

}  // namespace berth
