#pragma once

#include <string>
#include <vector>

#include "policies/placement/batch.hpp"
#include "policies/placement/free_slots.hpp"
#include "policies/placement/placer.hpp"

namespace berth {

/// For each placement, a sentence that compares its slots with the others that were `on_offer` to
/// the batch.
[[nodiscard]] std::vector<std::string> explain(const SpeedModel& model, const FreeSlots& on_offer,
                                               const Batch& batch, PlacementPolicy policy);

}  // namespace berth
