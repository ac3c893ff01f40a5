#include "policies/matching/tiers.hpp"

#include <algorithm>
#include <bit>

#include "policies/placement/packed.hpp"

namespace berth {
namespace {

/// A pool is never removed, so slots that keep turning slow must not add them without end.
constexpr std::size_t most_pools = 256;

constexpr std::size_t slots_per_straggler = 12;

}  // namespace

Tiers::Tiers(Cluster& cluster, const DeviceKinds& devices)
    : cluster_(&cluster), devices_(&devices) {
    for (const Node& node : cluster.nodes) least_ram_ = std::min(least_ram_, node.ram_bytes);
}

/// Memory that every node has is left out, so that jobs which differ only in that count as one.
Demand Tiers::one_rank_of(const Demand& demand) const {
    const bool fits_anywhere = demand.ram_on(demand.slots_per_rank) <= least_ram_;
    return {demand.slots_per_rank, Shape::any, demand.pool, demand.slots_per_rank,
            fits_anywhere ? 0 : demand.ram_per_slot};
}

void Tiers::note(const Demand& demand) {
    const Demand rank = one_rank_of(demand);
    if (usable_.contains(rank)) return;
    Pool pool = cluster_->pools[rank.pool];
    IdVector<NodeId, std::size_t> on_node(cluster_->nodes.size());
    for (const SlotId slot : pool.ids()) on_node[cluster_->slots[slot].node] += pool[slot] ? 1 : 0;
    for (const SlotId slot : pool.ids()) {
        const NodeId node = cluster_->slots[slot].node;
        if (on_node[node] < rank.slots ||
            cluster_->nodes[node].ram_bytes < rank.ram_on(rank.slots)) {
            pool[slot] = false;
        }
    }
    usable_[rank] = cluster_->find_or_add(pool);
    is_stale_ = true;
}

void Tiers::set_slow(SlotId slot, bool is_slow) {
    if (slow_.contains(slot) == is_slow || cluster_->pools.size() > most_pools) return;
    if (slow_.erase(slot) == 0) slow_.insert(slot);
    is_stale_ = true;
}

void Tiers::set_in_service(SlotId slot, bool is_in_service) {
    if (is_in_service) {
        out_of_service_.erase(slot);
    } else {
        out_of_service_.insert(slot);
    }
    is_stale_ = true;
}

bool Tiers::update() {
    if (!std::exchange(is_stale_, false)) return false;
    std::set<PoolId> pools;
    for (const auto& [rank, pool] : usable_) pools.insert(pool);
    std::map<std::pair<DeviceId, std::vector<bool>>, Slots> alike;
    for (const SlotId slot : cluster_->slots.ids()) {
        std::vector<bool> traits{slow_.contains(slot)};
        for (const PoolId pool : pools) traits.push_back(cluster_->pools[pool][slot]);
        alike[{devices_->of(slot), std::move(traits)}].push_back(slot);
    }

    tiers_.clear();
    fits_.clear();
    pools_.clear();
    of_slot_ = decltype(of_slot_)(cluster_->slots.size());
    if (alike.size() > most_tiers) alike.clear();
    for (auto& [key, slots] : alike) {
        // A pool keeps the slots that rest, or each rest would add pools.
        Pool pool(cluster_->slots.size());
        for (const SlotId slot : slots) pool[slot] = true;
        std::erase_if(slots, [&](SlotId slot) { return out_of_service_.contains(slot); });
        if (slots.empty()) continue;
        for (const SlotId slot : slots) of_slot_[slot] = static_cast<std::uint8_t>(tiers_.size());
        pools_[only_tier(tiers_.size())] = cluster_->find_or_add(pool);
        tiers_.push_back({key.first, std::move(slots)});
    }
    std::set<TierSet> sets;
    for (const auto& [rank, pool] : usable_) sets.insert(usable_by(rank));
    offer_a_choice_ = std::ranges::any_of(sets, [](TierSet set) { return std::popcount(set) > 1; });
    TierSet seen = 0;
    differ_only_by_stragglers_ = std::ranges::all_of(sets, [&](TierSet set) {
        return (std::exchange(seen, seen | set) & set) == 0 && is_mostly_one(set);
    });
    return true;
}

bool Tiers::is_mostly_one(TierSet tiers) const {
    std::size_t all = 0;
    std::size_t largest = 0;
    for (std::size_t tier = 0; tier < tiers_.size(); ++tier) {
        const std::size_t size = (tiers & only_tier(tier)) != 0 ? tiers_[tier].slots.size() : 0;
        all += size;
        largest = std::max(largest, size);
    }
    return (all - largest) * slots_per_straggler <= all;
}

TierSet Tiers::usable_by(const Demand& demand) const {
    const Pool& pool = cluster_->pools[usable_.at(one_rank_of(demand))];
    TierSet usable = 0;
    for (std::size_t tier = 0; tier < tiers_.size(); ++tier) {
        if (pool[tiers_[tier].slots.front()]) usable |= only_tier(tier);
    }
    return usable;
}

Tiers::Fit Tiers::fit(const Demand& demand, TierSet tiers) {
    if (demand.slots == 1) return Fit::on_one_node;
    const auto [known, is_new] = fits_.try_emplace({demand, tiers}, Fit::none);
    if (!is_new) return known->second;
    std::map<std::size_t, FreeSlots::Index> cliques;
    for (const SlotId id : cluster_->slots.ids()) {
        const std::optional<std::size_t> tier = of(id);
        if (!tier || (tiers & only_tier(*tier)) == 0) continue;
        const Slot& slot = cluster_->slots[id];
        FreeSlots::Index& index = cliques[slot.clique];
        while (index.on_node.size() < cluster_->nodes.size()) index.on_node.add({});
        index.change(slot.node, id, true);
    }
    for (const auto& [clique, index] : cliques) {
        const std::optional<Slots> slots = pack(index, FreeRam(*cluster_), demand);
        if (!slots || known->second == Fit::on_one_node) continue;
        known->second = cluster_->by_node(*slots).size() > 1 ? Fit::over_nodes : Fit::on_one_node;
    }
    return known->second;
}

PoolId Tiers::pool_of(TierSet tiers) {
    if (const auto known = pools_.find(tiers); known != pools_.end()) return known->second;
    Pool all(cluster_->slots.size());
    for (std::size_t tier = 0; tier < tiers_.size(); ++tier) {
        if ((tiers & only_tier(tier)) == 0) continue;
        const Pool& own = cluster_->pools[pools_.at(only_tier(tier))];
        for (const SlotId slot : own.ids()) all[slot] = all[slot] || own[slot];
    }
    return pools_[tiers] = cluster_->find_or_add(all);
}

}  // namespace berth
