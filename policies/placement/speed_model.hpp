#pragma once

#include <vector>

#include "policies/cluster/interconnect.hpp"
#include "policies/cluster/scores.hpp"
#include "policies/placement/free_ram.hpp"

namespace berth {

/// How a job's speed depends on where it runs.
struct Sensitivity {
    ClassId job_class{};
    double locality_penalty = default_locality_penalty;  ///< The slowdown for spanning nodes.
};

/// A synchronous job runs at the speed of its slowest rank and its slowest link:
///     slowdown = highest score among its slots x the penalty of the level that they span
struct SpeedModel {
    const Cluster& cluster;
    Scores scores;
    Interconnect interconnect{cluster};

    /// `spans_nodes`, `worst_score` and `slowdown` require at least one slot.
    [[nodiscard]] bool spans_nodes(const Slots& slots) const {
        return interconnect.level_of(slots) >= network_level;
    }
    [[nodiscard]] double worst_score(ClassId job_class, const Slots& slots) const;
    [[nodiscard]] double slowdown(const Sensitivity& sensitivity, const Slots& slots) const;

    /// The fastest set in each island, node and group of nodes that has room, and for each way of
    /// spreading, from `nodes` as FreeSlots::in gives them and within `ram`. No set with a lower
    /// slowdown is left out.
    [[nodiscard]] std::vector<Slots> fastest_sets(ClassId job_class, const Demand& demand,
                                                  std::vector<Slots> nodes,
                                                  const FreeRam& ram) const;
};

}  // namespace berth
