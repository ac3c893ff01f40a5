#pragma once

#include <algorithm>
#include <utility>

#include "base/clock.hpp"

namespace berth::inline base {

/// Counts only the time in which this process was running, so that another process is not timed out
/// for a silence that could not have been noticed: while berth was suspended, say, or waited for a
/// disk.
class WakingClock {
public:
    /// No more than `longest_gap` passes from one reading to the next.
    explicit WakingClock(Seconds longest_gap = 0.25) : longest_gap_(longest_gap) {}

    [[nodiscard]] Seconds read() {
        const Seconds now = monotonic_seconds();
        return total_ += std::min(now - std::exchange(last_read_, now), longest_gap_);
    }

private:
    Seconds longest_gap_;
    Seconds last_read_ = monotonic_seconds();
    Seconds total_ = 0;
};

}  // namespace berth::inline base
