// Which links to measure, and what the measurements come to.
#pragma once

#include <map>
#include <vector>

#include "policies/cluster/interconnect.hpp"

namespace berth {

struct LinkSample {
    std::size_t level = 0;
    Slots pair;
    double gigabytes_per_second = 0;
};

/// Pairs of slots that meet at just that level, and can run the built-in collectives together. No
/// node is in two of them, so they can be measured at once.
[[nodiscard]] std::vector<Slots> pairs_at(std::size_t level, const Cluster& cluster,
                                          const Interconnect& interconnect);

[[nodiscard]] std::map<std::size_t, double> median_bandwidths(
    const std::vector<LinkSample>& samples);

/// Each level's cost relative to the best link within a node. Empty if no node has two slots, as
/// there is then no choice between staying on one node and spreading.
[[nodiscard]] LinkCosts link_costs_of(const std::vector<LinkSample>& samples);

}  // namespace berth
