#include "policies/placement/free_slots.hpp"

#include <algorithm>
#include <cassert>

namespace berth {

FreeSlots::FreeSlots(const Cluster& cluster)
    : cluster_(&cluster),
      is_free_(cluster.slots.size(), true),
      count_(cluster.slots.size()),
      ram_(cluster) {
    index_new_pools();
}

void FreeSlots::index_new_pools() {
    while (pools_.size() < cluster_->pools.size()) {
        const Index none{IdVector<NodeId, Slots>(cluster_->nodes.size())};
        const std::size_t cliques = cluster_->clique_count();
        const PoolId pool = pools_.add({none, std::vector(cliques > 1 ? cliques : 0, none)});
        for (const SlotId slot : cluster_->slots.ids()) {
            if (is_free_[slot]) change(pool, slot, true);
        }
    }
}

void FreeSlots::change(PoolId pool, SlotId slot, bool is_free) {
    if (!cluster_->pools[pool][slot]) return;
    const Slot& its = cluster_->slots[slot];
    auto& [whole, cliques] = pools_[pool];
    whole.change(its.node, slot, is_free);
    if (!cliques.empty()) cliques[its.clique].change(its.node, slot, is_free);
}

void FreeSlots::Index::change(NodeId node, SlotId slot, bool is_free) {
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
        for (const PoolId pool : pools_.ids()) change(pool, slot, are_free);
    }
    count_ = are_free ? count_ + slots.size() : count_ - slots.size();
}

std::vector<Slots> FreeSlots::in(PoolId pool) const {
    std::vector<Slots> nodes;
    const Index& free = index(pool);
    nodes.reserve(free.by_room.size());
    for (const auto& [room, node] : free.by_room) nodes.push_back(free.on_node[node]);
    std::ranges::sort(nodes, {}, [](const Slots& node) { return node.front(); });
    return nodes;
}

}  // namespace berth
