#include "policies/ordering/reservation.hpp"

#include <algorithm>

#include "policies/placement/packed.hpp"

namespace berth {

Reservation::Reservation(const Cluster& cluster, FreeSlots& free, const Demand& demand,
                         std::vector<Release> releases)
    : pool_(&cluster.pools[demand.pool]) {
    std::ranges::make_heap(releases, std::greater{}, &Release::time);
    auto released = releases.end();
    bool fits = false;
    while (!fits && released != releases.begin()) {
        std::ranges::pop_heap(releases.begin(), released--, std::greater{}, &Release::time);
        free.release(*released->slots);
        start_ = released->time;
        fits = pack(free, demand).has_value();
        is_known_ = fits && !released->is_overrun;
    }
    // Which slots are spare for an even shape depends on where they lie, so none is taken to be.
    const bool only_count_matters =
        demand.slots_per_rank == 1 && (demand.shape == Shape::any || demand.slots <= 2);
    if (only_count_matters && start_ != never) spare_ = free.count_in(demand.pool) - demand.slots;
    for (; released != releases.end(); ++released) free.take(*released->slots);
}

bool Reservation::admit(const Slots& slots, Time end) {
    if (end != never && end <= start_) return true;
    const auto needed = static_cast<std::size_t>(
        std::ranges::count_if(slots, [&](SlotId slot) { return (*pool_)[slot]; }));
    if (needed > spare_) return false;
    spare_ -= needed;
    return true;
}

}  // namespace berth
