// The load that a running service should plan for. It follows a rise at once, and a fall only once
// that has lasted.
#pragma once

#include <cstdint>
#include <deque>

#include "policies/core/time.hpp"

namespace berth {

class LoadWatch {
public:
    struct Tally {
        Time time = 0;
        std::int64_t offered = 0;  ///< Both counts are of requests since the start.
        std::int64_t missed = 0;
    };

    /// `expected` counts as the load at `start`.
    LoadWatch(Seconds hold, double on_time_target, double expected, Time start);

    /// Misses count only while `is_settled`, since misses during a change of plan say nothing of
    /// the new plan.
    void add(const Tally& tally, bool is_settled);

    /// The load in requests a second, on a ladder of steps of 10% so that noise does not move it.
    [[nodiscard]] double load() const;

    /// Whether no request has come for as long as a peak is held.
    [[nodiscard]] bool is_idle() const { return peaks_.front().rate == 0; }

    /// The factor of spare capacity. It grows while requests are missed, as they are when traffic
    /// is burstier than Poisson's.
    [[nodiscard]] double headroom() const { return headroom_; }

    static constexpr double usual_headroom = 1.2;

private:
    struct Peak {
        Time time = 0;
        double rate = 0;
    };

    Seconds hold_;
    double allowed_share_;
    Tally last_;
    std::deque<Peak> peaks_;  ///< In order of time, which is also by falling rate.
    double headroom_ = usual_headroom;
    Time pressed_at_ = -never;
};

}  // namespace berth
