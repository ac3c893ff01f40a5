// Joint placement: the jobs of a batch choose their slots together, to the objective in
// assignment.hpp. The search is local and its effort is bounded, so the result is good rather than
// proven best.
#pragma once

#include "policies/core/random.hpp"
#include "policies/placement/batch.hpp"
#include "policies/placement/free_slots.hpp"

namespace berth {

/// Improves a batch whose placements are valid and are already taken from `free`.
void place_jointly(const SpeedModel& model, FreeSlots& free, Batch& batch, Random& random);

}  // namespace berth
