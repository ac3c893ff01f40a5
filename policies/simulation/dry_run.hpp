#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "policies/simulation/simulator.hpp"

namespace berth {

struct PlannedStart {
    std::size_t wave = 0;  ///< Jobs that start at the same moment share one; from 1.
    const StartAttempt& start;
    Time time = 0;
};

/// Simulates a batch as if every job succeeded, undisturbed, after its estimate times its slowdown.
/// A job with no estimate takes the median of the others'. The first wave is what a live run does
/// with the same scores; the rest depends on how long the jobs really take.
/// Each start goes to `on_start`, in order of time, and is not kept.
void dry_run(const SpeedModel& model, std::vector<JobRequest> requests, const Policy& policy,
             const std::function<void(const PlannedStart&)>& on_start);

}  // namespace berth
