#pragma once

#include <string>

#include "policies/cluster/cluster.hpp"
#include "runtime/process/launch.hpp"

namespace berth::runtime {

/// As in "rank 1 on node2:0 (GPU 2) was killed by SIGSEGV".
[[nodiscard]] std::string describe_failure(const Cluster& cluster, std::size_t rank, SlotId slot,
                                           const ProcessExit& exit);

}  // namespace berth::runtime
