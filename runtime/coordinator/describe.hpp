// The run's hardware and its failures, in the record's terms.
#pragma once

#include <string>

#include "policies/cluster/cluster.hpp"
#include "runtime/process/launch.hpp"
#include "runtime/record/rows.hpp"

namespace berth {

[[nodiscard]] SlotRow slot_row(const Cluster& cluster, SlotId id);

/// Sorted numbers as in "0-3,8".
[[nodiscard]] std::string number_ranges(const std::vector<int>& sorted);

/// Sorted slots as in "node1:0-3 node2:0,2".
[[nodiscard]] std::string slot_ranges(const Cluster& cluster, const Slots& sorted);

/// As in "rank 1 on node2:0 (GPU 2) was killed by SIGSEGV".
[[nodiscard]] std::string describe_failure(const Cluster& cluster, std::size_t rank, SlotId slot,
                                           const ProcessExit& exit);

}  // namespace berth
