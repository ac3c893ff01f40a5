#include "policies/placement/free_slots.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>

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

void FreeSlots::change(SlotId slot, bool is_free) {
    if (const auto barred = barred_.find(slot); barred != barred_.end()) {
        barred->second = is_free;
        return;
    }
    assert(is_free_[slot] != is_free);
    is_free_[slot] = is_free;
    for (const PoolId pool : pools_.ids()) change(pool, slot, is_free);
    count_ = is_free ? count_ + 1 : count_ - 1;
}

/// A fraction that reserves no memory counts on that fraction of it.
FreeSlots::Tenancy FreeSlots::claim_of(SlotId slot, const Demand& demand) const {
    const Slot& its = cluster_->slots[slot];
    if (demand.shares) return {1};
    if (!its.can_be_shared()) return {1, 1};
    if (its.gpu_bytes() == unlimited_bytes) return {1, demand.fraction};
    return {
        1, demand.fraction,
        demand.gpu_bytes > 0 ? demand.gpu_bytes : std::floor(demand.fraction * its.gpu_bytes())};
}

void FreeSlots::change_tenancy(SlotId slot, const Demand& demand, int by) {
    if (!demand.shares && !demand.is_fractional()) {
        change(slot, by < 0);
        return;
    }
    Tenancy& held = tenancies_[slot];
    if (held.tenants == 0) change(slot, false);
    begun_.erase({1 - held.fraction, slot});
    const Tenancy claim = claim_of(slot, demand);
    held = {held.tenants + by, held.fraction + by * claim.fraction,
            held.gpu_bytes + by * claim.gpu_bytes};
    if (held.tenants == 0) {
        tenancies_.erase(slot);
        change(slot, true);
    } else if (!demand.shares && held.fraction < 1 - fraction_slack) {
        begun_.emplace(1 - held.fraction, slot);
    }
}

void FreeSlots::take(const Slots& slots, const Demand& demand) {
    for (const SlotId slot : slots) change_tenancy(slot, demand, 1);
    ram_.take(slots, demand.ram_per_slot);
}

void FreeSlots::release(const Slots& slots, const Demand& demand) {
    for (const SlotId slot : slots) change_tenancy(slot, demand, -1);
    ram_.release(slots, demand.ram_per_slot);
}

void FreeSlots::bar(SlotId slot) {
    if (is_barred(slot)) return;
    const bool was_free = has(slot);
    if (was_free) change(slot, false);
    barred_[slot] = was_free;
}

void FreeSlots::unbar(SlotId slot) {
    if (const auto barred = barred_.extract(slot); barred && barred.mapped()) change(slot, true);
}

bool FreeSlots::has_room(SlotId slot, const Demand& demand) const {
    if (has(slot)) return true;
    const auto tenancy = tenancies_.find(slot);
    if (tenancy == tenancies_.end() || is_barred(slot)) return false;
    const Tenancy& held = tenancy->second;
    if (held.fraction == 0 || !demand.is_fractional()) return held.fraction == 0 && demand.shares;
    const Tenancy claim = claim_of(slot, demand);
    return held.fraction + claim.fraction <= 1 + fraction_slack &&
           held.gpu_bytes + claim.gpu_bytes <= cluster_->slots[slot].gpu_bytes();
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
