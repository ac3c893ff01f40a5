#pragma once

#include <optional>

#include "policies/scheduling/policy.hpp"
#include "runtime/base/environment.hpp"

namespace berth {

/// When the batch system will end the allocation, if it says. It may start a program to ask, so
/// call it before MPI starts.
[[nodiscard]] std::optional<Time> end_of_allocation(const Environment& environment, Time now);

/// Makes the policy have every job gone in time for the record to be finished by `limit`.
void fit_into_time(Policy& policy, Time now, Time limit);

}  // namespace berth
