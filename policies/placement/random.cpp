// The baseline that is blind to both scores and nodes.
#include <algorithm>

#include "policies/placement/rules.hpp"

namespace berth {

Slots choose_at_random(const Turn& turn) {
    const Demand& demand = turn.job->demand;
    Slots slots;
    for (const Slots& node : turn.free->in(demand.pool)) {
        slots.insert(slots.end(), node.begin(), node.end());
    }
    for (std::size_t i = 0; i < demand.slots; ++i) {
        std::swap(slots[i], slots[i + turn.random->below(slots.size() - i)]);
    }
    slots.resize(demand.slots);
    std::ranges::sort(slots);
    return slots;
}

}  // namespace berth
