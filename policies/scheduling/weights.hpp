#pragma once

#include "policies/core/random.hpp"
#include "policies/placement/batch.hpp"
#include "policies/scheduling/admission.hpp"

namespace berth {

/// Sets what each job's speed is worth to the aim of the queue's order, with a mean of 1.
void weigh(Batch& batch, const Situation& situation, Random& random);

}  // namespace berth
