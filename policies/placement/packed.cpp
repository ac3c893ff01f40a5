#include "policies/placement/packed.hpp"

#include <algorithm>
#include <iterator>

#include "policies/placement/rules.hpp"

namespace berth {
namespace {

/// Takes up to `most` slots from each node that has `least`, the emptiest first and then by id.
std::optional<Slots> fill(const FreeSlots& free, const Demand& demand, std::size_t least,
                          std::size_t most) {
    const FreeSlots::NodesByRoom& nodes = free.nodes_by_room(demand.pool);
    Slots slots;
    for (auto end = nodes.end(); end != nodes.begin() && std::prev(end)->first >= least;) {
        const auto equally_empty = nodes.lower_bound({std::prev(end)->first, NodeId{}});
        for (auto node = equally_empty; node != end; ++node) {
            const std::size_t room = node->first - node->first % demand.slots_per_rank;
            const std::size_t taken = std::min({most, room, demand.ranks - slots.size()});
            std::copy_n(free.on(node->second, demand.pool).begin(), taken,
                        std::back_inserter(slots));
            if (slots.size() < demand.ranks) continue;
            std::ranges::sort(slots);
            return slots;
        }
        end = equally_empty;
    }
    return std::nullopt;
}

}  // namespace

std::optional<Slots> pack(const FreeSlots& free, const Demand& demand) {
    if (free.count_in(demand.pool) < demand.ranks) return std::nullopt;
    const FreeSlots::NodesByRoom& nodes = free.nodes_by_room(demand.pool);
    if (const auto tightest = nodes.lower_bound({demand.ranks, NodeId{}});
        tightest != nodes.end()) {
        Slots slots = free.on(tightest->second, demand.pool);
        slots.resize(demand.ranks);
        return slots;
    }
    if (demand.shape == Shape::any) return fill(free, demand, demand.slots_per_rank, demand.ranks);
    for (std::size_t per_node = nodes.rbegin()->first; per_node > 0; --per_node) {
        if (demand.ranks % per_node != 0 || per_node % demand.slots_per_rank != 0) continue;
        if (auto slots = fill(free, demand, per_node, per_node)) return slots;
    }
    return std::nullopt;
}

Slots choose_packed(const Turn& turn) {
    return pack(*turn.free, turn.job->demand).value_or(Slots{});
}

}  // namespace berth
