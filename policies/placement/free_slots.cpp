#include "policies/placement/free_slots.hpp"

#include <algorithm>
#include <cassert>
#include <iterator>

namespace berth {

FreeSlots::FreeSlots(const Cluster& cluster) : cluster_(&cluster), on_node_(cluster.nodes.size()) {
    for (const SlotId slot : cluster.slots.ids()) release({slot});
}

void FreeSlots::take(const Slots& slots) {
    for (const SlotId slot : slots) {
        Slots& free = on_node_[cluster_->slots[slot].node];
        const auto place = std::ranges::lower_bound(free, slot);
        assert(place != free.end() && *place == slot);
        free.erase(place);
        togetherness_ -= 2 * free.size() + 1;
    }
    count_ -= slots.size();
}

void FreeSlots::release(const Slots& slots) {
    for (const SlotId slot : slots) {
        Slots& free = on_node_[cluster_->slots[slot].node];
        const auto place = std::ranges::lower_bound(free, slot);
        assert(place == free.end() || *place != slot);
        togetherness_ += 2 * free.size() + 1;
        free.insert(place, slot);
    }
    count_ += slots.size();
}

std::vector<Slots> FreeSlots::in(PoolId pool) const {
    const Pool& members = cluster_->pools[pool];
    std::vector<Slots> nodes;
    for (const Slots& free : on_node_) {
        Slots usable;
        std::ranges::copy_if(free, std::back_inserter(usable),
                             [&](SlotId slot) { return members[slot]; });
        if (!usable.empty()) nodes.push_back(std::move(usable));
    }
    return nodes;
}

}  // namespace berth
