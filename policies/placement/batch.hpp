#pragma once

#include <vector>

#include "policies/placement/speed_model.hpp"

namespace berth {

struct Placement {
    JobId job{};
    Sensitivity sensitivity;
    Demand demand;
    Slots slots;  ///< Sorted, which is rank order.

    Slots home;             ///< Where it runs now, if it does.
    bool stays_put = true;  ///< It cannot be moved out of a later job's way.
    double move_loss = 0;   ///< The share of its remaining time that leaving home would cost.
    double weight = 1;      ///< What its speed is worth, beside the others'.
};

/// The jobs that are placed at one moment, in the queue's order, and what is known of later ones.
struct Batch {
    std::vector<Placement> placements;
    IdVector<ClassId, std::size_t> later_ranks;  ///< Over all jobs that have yet to start.
    std::size_t later_wide_jobs = 0;             ///< Those of them with more than one rank.
};

}  // namespace berth
