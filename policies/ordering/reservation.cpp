#include "policies/ordering/reservation.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "policies/placement/packed.hpp"

namespace berth {
namespace {

/// A fractional job may need more slots than are wholly free.
std::size_t beyond(std::size_t free, std::size_t needed) {
    return free - std::min(free, needed);
}

}  // namespace

Reservation::Reservation(const Cluster& cluster, FreeSlots& free, const Demand& demand,
                         std::vector<Release> releases)
    : pool_(&cluster.pools[demand.pool]) {
    // Among jobs that end at no known time, those that hold memory are the ones to wait for.
    const auto turn = [&](const Release& release) {
        return std::pair(release.time,
                         demand.ram_per_slot > 0 && release.demand->ram_per_slot == 0);
    };
    std::ranges::make_heap(releases, std::greater{}, turn);
    auto released = releases.end();
    std::optional<Slots> slots;
    while (!slots && released != releases.begin()) {
        std::ranges::pop_heap(releases.begin(), released--, std::greater{}, turn);
        free.release(*released->slots, *released->demand);
        start_ = released->time;
        slots = pack(free, demand);
        is_known_ = slots && !released->is_overrun;
    }
    if (demand.ram_per_slot > 0) {
        spare_ram_ = 0;
        if (slots) find_spare_beside(*slots, demand, free, {released, releases.end()});
    } else if (start_ != never && demand.slots_per_rank == 1 &&
               (demand.shape == Shape::any || demand.slots <= 2)) {
        // Which slots are spare for an even shape depends on where they lie, so none counts.
        spare_ = beyond(free.count_in(demand.pool), demand.slots);
    }
    for (; released != releases.end(); ++released) {
        free.take(*released->slots, *released->demand);
    }
}

/// The placer may put a later job on any node, so only the least that any of the blocked job's
/// nodes can spare is spare. A node sets no limit where what is released there is enough by itself.
void Reservation::find_spare_beside(const Slots& slots, const Demand& demand, const FreeSlots& then,
                                    std::span<const Release> released) {
    if (start_ == never && released.front().demand->ram_per_slot == 0) return;
    const Cluster& cluster = then.cluster();
    std::map<NodeId, std::pair<std::size_t, Bytes>> gains;
    for (const Release& release : released) {
        for (const SlotId slot : *release.slots) {
            auto& [gained_slots, gained_ram] = gains[cluster.slots[slot].node];
            if ((*pool_)[slot]) ++gained_slots;
            gained_ram += release.demand->ram_per_slot;
        }
    }
    spare_ = beyond(then.count_in(demand.pool), demand.slots);
    if (start_ != never) spare_ram_ = unlimited_bytes;
    for (const Slots& local : cluster.by_node(slots)) {
        const NodeId node = cluster.slots[local.front()].node;
        const auto [gained_slots, gained_ram] = gains[node];
        const Bytes ram = demand.ram_on(local.size());
        if (gained_slots < local.size()) {
            spare_ = std::min(spare_,
                              beyond(then.index(demand.pool).on_node[node].size(), local.size()));
        }
        if (gained_ram < ram) spare_ram_ = std::min(spare_ram_, then.ram().on(node) - ram);
    }
}

bool Reservation::admit(const Slots& slots, Bytes ram, Time end) {
    if (end != never && end <= start_) return true;
    const auto needed = static_cast<std::size_t>(
        std::ranges::count_if(slots, [&](SlotId slot) { return (*pool_)[slot]; }));
    if (needed > spare_ || ram > spare_ram_) return false;
    spare_ -= needed;
    spare_ram_ -= ram;
    return true;
}

}  // namespace berth
