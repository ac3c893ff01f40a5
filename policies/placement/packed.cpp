#include "policies/placement/packed.hpp"

#include <algorithm>
#include <iterator>

#include "policies/placement/fractions.hpp"
#include "policies/placement/rules.hpp"

namespace berth {
namespace {

/// Takes up to `most` slots from each node with room for `least`, the emptiest first and then by
/// id.
std::optional<Slots> fill(const FreeSlots::Index& free, const FreeRam& ram, const Demand& demand,
                          std::size_t least, std::size_t most) {
    const FreeSlots::NodesByRoom& nodes = free.by_room;
    Slots slots;
    for (auto end = nodes.end(); end != nodes.begin() && std::prev(end)->first >= least;) {
        const auto equally_empty = nodes.lower_bound({std::prev(end)->first, NodeId{}});
        for (auto node = equally_empty; node != end; ++node) {
            const std::size_t usable = ram.room_on(node->second, node->first, demand.ram_per_slot);
            if (usable < least) continue;
            const std::size_t room = usable - usable % demand.slots_per_rank;
            const std::size_t taken = std::min({most, room, demand.slots - slots.size()});
            std::copy_n(free.on_node[node->second].begin(), taken, std::back_inserter(slots));
            if (slots.size() < demand.slots) continue;
            std::ranges::sort(slots);
            return slots;
        }
        end = equally_empty;
    }
    return std::nullopt;
}

/// Where memory is short, most searches would fail. This count tells so far sooner.
bool has_ram_for(const FreeSlots::Index& free, const FreeRam& ram, const Demand& demand) {
    std::size_t room = 0;
    for (const NodeId node : free.on_node.ids()) {
        if (ram.on(node) < demand.ram_per_slot) continue;
        room += ram.room_on(node, free.on_node[node].size(), demand.ram_per_slot);
        if (room >= demand.slots) return true;
    }
    return false;
}

}  // namespace

std::optional<Slots> pack(const FreeSlots::Index& free, const FreeRam& ram, const Demand& demand) {
    if (free.count < demand.slots) return std::nullopt;
    if (demand.ram_per_slot > 0 && !has_ram_for(free, ram, demand)) return std::nullopt;
    const FreeSlots::NodesByRoom& nodes = free.by_room;
    const auto tightest = std::find_if(
        nodes.lower_bound({demand.slots, NodeId{}}), nodes.end(),
        [&](const auto& node) { return ram.on(node.second) >= demand.ram_on(demand.slots); });
    if (tightest != nodes.end()) {
        Slots slots = free.on_node[tightest->second];
        slots.resize(demand.slots);
        return slots;
    }
    if (demand.shape == Shape::any) {
        return fill(free, ram, demand, demand.slots_per_rank, demand.slots);
    }
    for (std::size_t per_node = nodes.rbegin()->first; per_node > 0; --per_node) {
        if (demand.slots % per_node != 0 || per_node % demand.slots_per_rank != 0) continue;
        if (auto slots = fill(free, ram, demand, per_node, per_node)) return slots;
    }
    return std::nullopt;
}

std::optional<Slots> pack(const FreeSlots& free, const Demand& demand) {
    if (demand.is_fractional()) return pack_fraction(free, demand);
    const std::vector<FreeSlots::Index>& cliques = free.by_clique(demand.pool);
    if (demand.slots == 1 || cliques.empty()) {
        return pack(free.index(demand.pool), free.ram(), demand);
    }
    std::optional<Slots> best;
    const auto spread = [&](const Slots& slots) { return free.cluster().by_node(slots).size(); };
    for (const FreeSlots::Index& clique : cliques) {
        std::optional<Slots> slots = pack(clique, free.ram(), demand);
        if (slots && (!best || spread(*slots) < spread(*best))) best = std::move(slots);
    }
    return best;
}

Slots choose_packed(const Turn& turn) {
    return pack(*turn.free, turn.job->demand).value_or(Slots{});
}

}  // namespace berth
