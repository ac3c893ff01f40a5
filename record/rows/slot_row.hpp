#pragma once

#include "policies/cluster/cluster.hpp"
#include "record/rows/rows.hpp"

namespace berth::record {

[[nodiscard]] SlotRow slot_row(const Cluster& cluster, SlotId id);

}  // namespace berth::record
