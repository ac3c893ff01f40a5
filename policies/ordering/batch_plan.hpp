// Orders a fixed batch of jobs so that it ends soon, if each job starts as soon as it is the most
// urgent that fits. The plan starts from longest first, tries putting wider jobs earlier, and then
// keeps raising the urgency of whichever jobs end last. Slots are only counted here, not chosen.
#pragma once

#include <vector>

#include "policies/core/random.hpp"
#include "policies/core/time.hpp"

namespace berth {

struct BatchJob {
    std::size_t ranks = 1;
    Seconds duration = 0;
    Seconds chain = 0;  ///< The job's duration plus that of the longest chain that waits for it.
};

struct JobBatch {
    std::vector<BatchJob> waiting;
    std::vector<BatchJob> running;  ///< Their durations are the time that they have left.
    std::size_t slots = 0;
    std::vector<double> earlier_urgencies;  ///< One more order to start from, unless it is empty.
};

/// An urgency for each waiting job, on the scale of its chain. `effort` is the number of jobs to
/// roll out, summed over all rollouts.
[[nodiscard]] std::vector<double> plan_batch(const JobBatch& batch, std::size_t effort,
                                             Random& random);

}  // namespace berth
