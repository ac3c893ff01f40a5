#pragma once

#include <vector>

#include "policies/placement/speed_model.hpp"

namespace berth {

struct Placement {
    JobId job{};
    Sensitivity sensitivity;
    Demand demand;
    Slots slots;  ///< Sorted, which is rank order.

    Slots home;             ///< Where the job runs now, if it does.
    bool stays_put = true;  ///< The job cannot be moved out of a later job's way.
    double move_loss = 0;   ///< The share of the job's time left that a move would cost.
    double weight = 1;      ///< What the job's speed is worth, beside the others'.
};

/// The jobs that are placed at one moment, in the queue's order, and what is known of later ones.
struct Batch {
    std::vector<Placement> placements;
    IdVector<ClassId, std::size_t> later_ranks;  ///< The slots that unstarted jobs need, by class.
    std::size_t later_wide_jobs = 0;  ///< How many unstarted jobs need more than one slot.
};

}  // namespace berth
