#pragma once

#include <vector>

#include "policies/placement/demand.hpp"

namespace berth {

struct Placement {
    JobId job{};
    ClassId job_class{};
    Demand demand;
    Slots slots;  ///< Sorted, which is rank order.
};

/// The jobs that start at the same moment, and what is known of those that come after them.
struct Batch {
    std::vector<Placement> placements;
    IdVector<ClassId, std::size_t> later_ranks;  ///< Over all jobs that have yet to start.
    std::size_t later_wide_jobs = 0;             ///< Those of them with more than one rank.
};

}  // namespace berth
