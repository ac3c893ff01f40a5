#pragma once

#include <vector>

#include "policies/cluster/cluster.hpp"
#include "runtime/jobs/variable.hpp"

namespace berth::runtime {

/// The variables that show a rank these slots' GPUs and no others.
[[nodiscard]] std::vector<Variable> gpu_variables(const Cluster& cluster, const Slots& on_one_node);

}  // namespace berth::runtime
