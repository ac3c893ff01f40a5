#pragma once

#include "policies/scheduling/policy.hpp"

namespace berth {

/// Makes the policy have every job gone in time for the record to be finished by `limit`.
void fit_into_time(Policy& policy, Time now, Time limit);

}  // namespace berth
