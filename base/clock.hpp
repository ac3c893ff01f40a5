#pragma once

#include <chrono>

#include "policies/core/time.hpp"

namespace berth::inline base {

/// A time that is the same in every process of a node, and is never stepped.
[[nodiscard]] inline Seconds monotonic_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

/// Seconds since the epoch, read once and then carried on by the monotonic clock, so that setting
/// the system's time in mid-run bends no interval.
class Clock {
public:
    [[nodiscard]] Time now() const { return at(monotonic_seconds()); }
    [[nodiscard]] Time at(Seconds monotonic) const { return monotonic + offset_; }
    void advance(Seconds correction) { offset_ += correction; }

private:
    Seconds offset_ =
        std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count() -
        monotonic_seconds();
};

}  // namespace berth::inline base
