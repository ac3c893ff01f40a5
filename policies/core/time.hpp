#pragma once

#include <algorithm>
#include <limits>

namespace berth {

using Seconds = double;

/// Seconds since the epoch in a live run, or since the start of a simulated one.
using Time = double;

inline constexpr Time never = std::numeric_limits<Time>::infinity();

inline constexpr Seconds seconds_per_hour = 3600;
inline constexpr Seconds seconds_per_day = 24 * seconds_per_hour;
inline constexpr Seconds seconds_per_year = 365 * seconds_per_day;

/// An interval includes its start, but not its end.
struct Interval {
    Time start = 0;
    Time end = 0;

    [[nodiscard]] Seconds length() const { return end - start; }

    /// The overlap of the two intervals, which has no length if they are apart.
    [[nodiscard]] Interval within(const Interval& other) const {
        const Time from = std::max(start, other.start);
        return {from, std::max(from, std::min(end, other.end))};
    }
};

}  // namespace berth
