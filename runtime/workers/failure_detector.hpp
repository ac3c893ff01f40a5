#pragma once

#include <vector>

#include "base/waking_clock.hpp"
#include "policies/core/ids.hpp"

namespace berth::runtime {

/// Notices workers that have fallen silent. Only time in which the coordinator listened counts.
class FailureDetector {
public:
    explicit FailureDetector(std::size_t worker_count) : deadlines_(worker_count, 0) {}

    /// From now on, a worker that is silent for longer than that is overdue.
    void allow_silences_of(Seconds longest);

    void note_life(WorkerId worker);

    /// No more messages are expected from that worker.
    void excuse(WorkerId worker) { deadlines_[worker] = never; }

    /// Call at every turn.
    [[nodiscard]] std::vector<WorkerId> overdue();

private:
    IdVector<WorkerId, Seconds> deadlines_;
    Seconds longest_silence_ = 0;
    WakingClock clock_;
    Seconds now_ = 0;
    Seconds next_look_ = 0;
};

}  // namespace berth::runtime
