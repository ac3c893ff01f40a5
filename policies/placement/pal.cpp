#include "policies/placement/pal.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <set>
#include <tuple>

#include "policies/placement/rules.hpp"

namespace berth {

Slots choose_pm_first(const Bins& bins, const std::vector<Slots>& nodes, std::size_t ranks) {
    std::vector<std::tuple<double, std::ptrdiff_t, SlotId>> ranked;
    for (const Slots& node : nodes) {
        for (const SlotId slot : node) {
            const auto alike = std::ranges::count_if(
                node, [&](SlotId other) { return bins[other] == bins[slot]; });
            ranked.emplace_back(bins[slot], std::abs(alike - static_cast<std::ptrdiff_t>(ranks)),
                                slot);
        }
    }
    Slots slots(ranks);
    std::ranges::partial_sort(ranked, ranked.begin() + std::ssize(slots));
    for (std::size_t i = 0; i < ranks; ++i) slots[i] = std::get<SlotId>(ranked[i]);
    std::ranges::sort(slots);
    return slots;
}

Slots choose_pal(const Bins& bins, const std::vector<Slots>& nodes, std::size_t ranks,
                 double locality_penalty) {
    if (ranks == 1) return choose_pm_first(bins, nodes, ranks);
    std::set<std::tuple<double, bool, double>> cells;  // cost, is across nodes, bin value
    for (const Slots& node : nodes) {
        for (const SlotId slot : node) {
            cells.insert({{bins[slot], false, bins[slot]},
                          {locality_penalty * bins[slot], true, bins[slot]}});
        }
    }
    for (const auto& cell : cells) {
        const auto is_eligible = [&](SlotId slot) { return bins[slot] <= std::get<2>(cell); };
        const auto eligible_on = [&](const Slots& node) {
            return static_cast<std::size_t>(std::ranges::count_if(node, is_eligible));
        };
        if (std::get<bool>(cell)) {
            std::size_t eligible = 0;
            for (const Slots& node : nodes) eligible += eligible_on(node);
            if (eligible >= ranks) break;
        } else if (const Slots& node = *std::ranges::max_element(nodes, {}, eligible_on);
                   eligible_on(node) >= ranks) {
            Slots slots;
            std::ranges::copy_if(node, std::back_inserter(slots), is_eligible);
            slots.resize(ranks);
            return slots;
        }
    }
    // The lowest bins come first there, so it takes only eligible slots.
    return choose_pm_first(bins, nodes, ranks);
}

Slots choose_as_pm_first(const Turn& turn) {
    const Demand& demand = turn.job->demand;
    return choose_pm_first(*turn.bins, turn.free->in(demand.pool), demand.slots);
}

Slots choose_as_pal(const Turn& turn) {
    const Demand& demand = turn.job->demand;
    return choose_pal(*turn.bins, turn.free->in(demand.pool), demand.slots,
                      turn.job->sensitivity.locality_penalty);
}

}  // namespace berth
