#pragma once

#include <optional>

#include "base/environment.hpp"
#include "policies/scheduling/policy.hpp"

namespace berth::launcher {

/// The earlier of the given limit and the end of the allocation, if the batch system tells that. It
/// may start a program to ask, so call it before MPI starts.
[[nodiscard]] std::optional<Time> time_limit_of(std::optional<Time> given,
                                                const Environment& environment, Time now);

/// Makes the policy have every job gone in time for the record to be finished by `limit`.
void fit_into_time(Policy& policy, Time now, Time limit);

}  // namespace berth::launcher
