#include "policies/placement/demand.hpp"

#include <algorithm>

namespace berth {

bool satisfies(const Cluster& cluster, const Slots& slots, const Demand& demand) {
    const Pool& pool = cluster.pools[demand.pool];
    if (slots.size() != demand.slots) return false;
    const auto will_do = [&](SlotId slot) {
        return pool[slot] && cluster.slots[slot].clique == cluster.slots[slots.front()].clique;
    };
    if (!std::ranges::all_of(slots, will_do)) return false;
    const bool may_be_uneven = demand.shape == Shape::any;
    if (demand.slots_per_rank == 1 && (may_be_uneven || slots.size() <= 2)) return true;
    const std::vector<Slots> nodes = cluster.by_node(slots);
    return std::ranges::all_of(nodes, [&](const Slots& node) {
        return node.size() % demand.slots_per_rank == 0 &&
               (may_be_uneven || node.size() == nodes[0].size());
    });
}

}  // namespace berth
