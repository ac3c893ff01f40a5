// A run on only some of its slots, and the line that asks for just those.
#pragma once

#include <string>
#include <vector>

#include "analysis/advice/what_if.hpp"

namespace berth::analysis {

/// `kept` is sorted, here and below. The CPU slots of a node split its cores, so one is released
/// only if none that is kept has any of its cores.
[[nodiscard]] Setup on_slots(const WhatIf& what_if, const Slots& kept);

/// All the slots of those nodes that `is_kept` holds for.
[[nodiscard]] Slots slots_of_nodes(const Cluster& cluster, const IdVector<NodeId, bool>& is_kept);

/// mpirun's options for those CPU slots of one node, and for no cores but theirs.
[[nodiscard]] std::string mpirun_line(const WhatIf& what_if, const Slots& kept);

}  // namespace berth::analysis
