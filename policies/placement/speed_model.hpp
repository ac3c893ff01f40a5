#pragma once

#include <vector>

#include "policies/cluster/scores.hpp"
#include "policies/placement/demand.hpp"

namespace berth {

/// PAL's figure for a job that spans nodes (Jain et al., SC24, arXiv 2408.11919).
inline constexpr double default_locality_penalty = 1.7;

/// What the placer believes about speed. A synchronous job runs at the pace of its slowest rank:
///     slowdown = highest score among its slots x (the locality penalty, if they span nodes)
struct SpeedModel {
    const Cluster& cluster;
    Scores scores;
    double locality_penalty = default_locality_penalty;

    /// These three require sorted slots, and at least one.
    [[nodiscard]] bool spans_nodes(const Slots& slots) const;
    [[nodiscard]] double worst_score(ClassId job_class, const Slots& slots) const;
    [[nodiscard]] double slowdown(ClassId job_class, const Slots& slots) const;

    /// The fastest set on each node that has room, then the fastest for each way of spreading,
    /// from `nodes` as FreeSlots::in gives them. No set with a lower slowdown is left out.
    [[nodiscard]] std::vector<Slots> fastest_sets(ClassId job_class, const Demand& demand,
                                                  std::vector<Slots> nodes) const;
};

}  // namespace berth
