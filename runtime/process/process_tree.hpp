#pragma once

#include <sys/types.h>

#include <vector>

#include "policies/core/time.hpp"

namespace berth {

[[nodiscard]] std::vector<pid_t> children_of(pid_t parent);

/// The CPU time of all this process's descendants, living or reaped.
[[nodiscard]] Seconds descendants_cpu_seconds();

}  // namespace berth
