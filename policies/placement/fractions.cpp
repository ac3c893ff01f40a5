#include "policies/placement/fractions.hpp"

#include <map>
#include <ranges>

#include "policies/placement/packed.hpp"

namespace berth {
namespace {

bool can_enter(const FreeSlots& free, SlotId slot, const Demand& demand) {
    return free.cluster().pools[demand.pool][slot] && free.has_room(slot, demand) &&
           free.ram().covers({slot}, demand.ram_per_slot);
}

std::optional<Slots> pack_gang(const FreeSlots& free, const Demand& demand) {
    const Cluster& cluster = free.cluster();
    std::map<std::size_t, FreeSlots::Index> cliques;
    const auto offer = [&](SlotId slot) {
        FreeSlots::Index& index = cliques[cluster.slots[slot].clique];
        while (index.on_node.size() < cluster.nodes.size()) index.on_node.add({});
        index.change(cluster.slots[slot].node, slot, true);
    };
    const auto first_fit = [&]() -> std::optional<Slots> {
        for (const auto& [clique, index] : cliques) {
            if (auto slots = pack(index, free.ram(), demand)) return slots;
        }
        return std::nullopt;
    };
    for (const auto& [room, slot] : free.begun()) {
        if (can_enter(free, slot, demand)) offer(slot);
    }
    if (auto slots = first_fit()) return slots;
    for (const Slots& node : free.in(demand.pool)) std::ranges::for_each(node, offer);
    return first_fit();
}

}  // namespace

std::optional<Slots> pack_fraction(const FreeSlots& free, const Demand& demand) {
    if (demand.slots > 1) return pack_gang(free, demand);
    const FreeSlots::SlotsByRoom& begun = free.begun();
    for (auto entry = begun.lower_bound({demand.fraction - fraction_slack, SlotId{}});
         entry != begun.end(); ++entry) {
        if (can_enter(free, entry->second, demand)) return Slots{entry->second};
    }
    return pack(free.index(demand.pool), free.ram(), demand);
}

std::optional<Slots> spread_fraction(const FreeSlots& free, const Demand& demand) {
    if (auto slots = pack(free, demand.as_whole())) return slots;
    if (demand.slots > 1) return pack_gang(free, demand);
    for (const auto& [room, slot] : std::views::reverse(free.begun())) {
        if (can_enter(free, slot, demand)) return Slots{slot};
    }
    return std::nullopt;
}

}  // namespace berth
