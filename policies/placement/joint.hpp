// Joint placement: the jobs that start together choose their slots together.
//
// It maximises the sum, over those jobs, of (best slowdown it could have alone) / (its slowdown).
// A job that feels a slow slot loses more by it than one that does not, so the sensitive jobs end
// up on the good slots without being ranked by hand, and a job spans nodes only where that beats
// the locality penalty. Two small terms look after the jobs that come later: they keep fast slots
// from jobs that cannot use them, and free slots together on a node.
//
// The search is local and its effort is bounded, so the result is good rather than proven best.
#pragma once

#include "policies/placement/batch.hpp"
#include "policies/placement/free_slots.hpp"
#include "policies/placement/speed_model.hpp"

namespace berth {

/// Improves a batch whose placements are valid and are already taken from `free`.
void place_jointly(const SpeedModel& model, FreeSlots& free, Batch& batch);

}  // namespace berth
