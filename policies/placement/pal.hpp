// The two placers of Jain, Tran, Chen, Sinclair and Venkataraman, "PAL: A Variability-Aware Policy
// for Scheduling ML Workloads in GPU Clusters" (SC24, arXiv 2408.11919), down to their ties.
// Both choose for one job from `nodes`, as FreeSlots::in gives them, which must have enough slots.
#pragma once

#include <vector>

#include "policies/cluster/cluster.hpp"

namespace berth {

using Bins = IdVector<SlotId, double>;

/// The slots with the lowest bins, wherever they are. Among equals it prefers a node with about as
/// many of that bin as the job needs.
[[nodiscard]] Slots choose_pm_first(const Bins& bins, const std::vector<Slots>& nodes,
                                    std::size_t ranks);

/// Walks the L x V matrix, whose cells are "within a node" at cost V and "across nodes" at cost
/// L x V for each bin value V, and takes the cheapest cell with enough slots no worse than V.
[[nodiscard]] Slots choose_pal(const Bins& bins, const std::vector<Slots>& nodes, std::size_t ranks,
                               double locality_penalty);

}  // namespace berth
