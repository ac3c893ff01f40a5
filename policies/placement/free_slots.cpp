#include "policies/placement/free_slots.hpp"

#include <algorithm>
#include <cassert>

namespace berth {

FreeSlots::FreeSlots(const Cluster& cluster)
    : cluster_(&cluster), is_free_(cluster.slots.size(), true), count_(cluster.slots.size()) {
    index_new_pools();
}

void FreeSlots::index_new_pools() {
    while (pools_.size() < cluster_->pools.size()) {
        const PoolId pool = pools_.add({IdVector<NodeId, Slots>(cluster_->nodes.size())});
        for (const SlotId slot : cluster_->slots.ids()) {
            if (is_free_[slot] && cluster_->pools[pool][slot]) {
                pools_[pool].change(cluster_->slots[slot].node, slot, true);
            }
        }
    }
}

void FreeSlots::PoolIndex::change(NodeId node, SlotId slot, bool is_free) {
    Slots& free = on_node[node];
    by_room.erase({free.size(), node});
    const auto place = std::ranges::lower_bound(free, slot);
    if (is_free) {
        free.insert(place, slot);
        ++count;
    } else {
        free.erase(place);
        --count;
    }
    if (!free.empty()) by_room.emplace(free.size(), node);
}

void FreeSlots::change(const Slots& slots, bool are_free) {
    for (const SlotId slot : slots) {
        assert(is_free_[slot] != are_free);
        is_free_[slot] = are_free;
        for (const PoolId pool : pools_.ids()) {
            if (cluster_->pools[pool][slot]) {
                pools_[pool].change(cluster_->slots[slot].node, slot, are_free);
            }
        }
    }
    count_ = are_free ? count_ + slots.size() : count_ - slots.size();
}

std::vector<Slots> FreeSlots::in(PoolId pool) const {
    std::vector<Slots> nodes;
    nodes.reserve(pools_[pool].by_room.size());
    for (const auto& [room, node] : pools_[pool].by_room) nodes.push_back(on(node, pool));
    std::ranges::sort(nodes, {}, [](const Slots& node) { return node.front(); });
    return nodes;
}

}  // namespace berth
