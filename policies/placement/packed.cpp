#include "policies/placement/packed.hpp"

#include <algorithm>
#include <functional>

namespace berth {
namespace {

/// Takes up to `per_node` slots from each node in turn.
std::optional<Slots> fill(const std::vector<Slots>& nodes, std::size_t ranks,
                          std::size_t per_node) {
    Slots slots;
    for (const Slots& node : nodes) {
        const std::size_t taken = std::min({per_node, node.size(), ranks - slots.size()});
        std::copy_n(node.begin(), taken, std::back_inserter(slots));
    }
    if (slots.size() < ranks) return std::nullopt;
    std::ranges::sort(slots);
    return slots;
}

}  // namespace

std::optional<Slots> pack(const FreeSlots& free, const Demand& demand) {
    if (free.count() < demand.ranks) return std::nullopt;
    std::vector<Slots> nodes = free.in(demand.pool);

    const Slots* tightest = nullptr;
    for (const Slots& node : nodes) {
        if (node.size() >= demand.ranks &&
            (tightest == nullptr || node.size() < tightest->size())) {
            tightest = &node;
        }
    }
    if (tightest != nullptr) return fill({*tightest}, demand.ranks, demand.ranks);

    std::ranges::stable_sort(nodes, std::greater{}, &Slots::size);
    if (demand.shape == Shape::any) return fill(nodes, demand.ranks, demand.ranks);
    for (std::size_t spread = 2; spread <= std::min(demand.ranks, nodes.size()); ++spread) {
        const std::size_t per_node = demand.ranks / spread;
        if (demand.ranks % spread == 0 && nodes[spread - 1].size() >= per_node) {
            return fill(nodes, demand.ranks, per_node);
        }
    }
    return std::nullopt;
}

}  // namespace berth
