#pragma once

#include <optional>

#include "base/environment.hpp"
#include "policies/core/time.hpp"

namespace berth::launcher {

/// The earlier of the given limit and the end of the allocation, if the batch system tells that. It
/// may start a program to ask, so call it before MPI starts.
[[nodiscard]] std::optional<Time> time_limit_of(std::optional<Time> given,
                                                const Environment& environment, Time now);

}  // namespace berth::launcher
