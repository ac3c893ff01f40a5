#pragma once

#include <vector>

#include "policies/placement/speed_model.hpp"
#include "policies/scheduling/events.hpp"

namespace berth {

struct RehearsedStart {
    std::size_t wave = 0;  ///< Jobs that start at the same moment share one; from 1.
    StartAttempt start;
};

/// Drives the scheduler in virtual time, as if every job succeeded after its estimate times its
/// slowdown. A job with no estimate takes the median of the others'. The first wave is what a live
/// run does with the same scores; the rest depends on how long the jobs really take.
[[nodiscard]] std::vector<RehearsedStart> rehearse(const SpeedModel& model,
                                                   const std::vector<JobRequest>& jobs);

}  // namespace berth
