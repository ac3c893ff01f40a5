// Orders a fixed pile of jobs so that it ends soon, if each job starts as soon as it is the most
// urgent that fits. Longest first is the start; the plan tries putting wider jobs earlier, and then
// keeps raising the urgency of whichever jobs end last. Slots are only counted here, not chosen.
#pragma once

#include <vector>

#include "policies/core/random.hpp"
#include "policies/core/time.hpp"

namespace berth {

struct PileJob {
    std::size_t ranks = 1;
    Seconds duration = 0;
    Seconds chain = 0;  ///< Its duration and that of the longest line of jobs that wait for it.
};

struct Pile {
    std::vector<PileJob> waiting;
    std::vector<PileJob> running;  ///< With what is left of them.
    std::size_t slots = 0;
};

/// An urgency for each waiting job, on the scale of its chain. `effort` is in jobs played through.
[[nodiscard]] std::vector<double> plan_pile(const Pile& pile, std::size_t effort, Random& random);

}  // namespace berth
