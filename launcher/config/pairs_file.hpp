// A table of how fast two jobs run beside each other on one device, for the simulator.
#pragma once

#include <string>
#include <string_view>

#include "policies/cluster/scores.hpp"
#include "policies/sharing/pair_table.hpp"

namespace berth::launcher {

/// The table is by the ids of DeviceKinds(cluster, scores), and of the classes of `scores`. Throws
/// InputError.
[[nodiscard]] PairTable read_pairs(const std::string& file, std::string_view text,
                                   const Cluster& cluster, const Scores& scores);

}  // namespace berth::launcher
