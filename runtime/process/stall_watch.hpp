#pragma once

#include <optional>
#include <string>

#include "base/waking_clock.hpp"
#include "runtime/process/launch.hpp"

namespace berth::runtime {

/// Notices when a task has written nothing to its output, its errors or its report for a time.
class StallWatch {
public:
    explicit StallWatch(const Launch& launch);

    /// On the monotonic clock; never, for a task with no timeout.
    [[nodiscard]] Seconds due() const { return due_; }

    /// Call when `due`. Returns something only when the task stalls or recovers.
    [[nodiscard]] std::optional<Stall> look();

private:
    [[nodiscard]] std::string state_of_logs() const;

    std::string log_stem_;
    Seconds timeout_;
    Seconds period_;
    Seconds due_;
    WakingClock clock_;
    std::string last_state_;
    Seconds last_progress_ = 0;
    bool is_stalled_ = false;
};

}  // namespace berth::runtime
