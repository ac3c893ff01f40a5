#pragma once

#include <optional>

#include "policies/cluster/layout.hpp"

namespace berth {

/// The only job of a run.
struct LoneJob {
    std::size_t groups = 1;  ///< Of slots that must be on one node, as those of a rank must.
    std::size_t slots_per_group = 1;
};

/// How many slots a node without GPUs must have for that job to get all its cores, on as many nodes
/// as the job can be spread over evenly. Nothing if some node has neither that many cores nor that
/// many workers.
[[nodiscard]] std::optional<int> cpu_slots_for(const LoneJob& job,
                                               const IdVector<WorkerId, Inventory>& workers);

}  // namespace berth
