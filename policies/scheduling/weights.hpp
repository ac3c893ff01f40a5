#pragma once

#include "policies/core/random.hpp"
#include "policies/placement/batch.hpp"
#include "policies/scheduling/admission.hpp"

namespace berth {

/// Sets each placement's weight: what its job's speed is worth to the aim of the queue's order. The
/// weights have a mean of 1.
void weigh(Batch& batch, const Situation& situation, Random& random);

}  // namespace berth
