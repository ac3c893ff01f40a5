// The two baselines that know nothing of speeds or sizes.
#include "policies/serving/dispatch.hpp"

namespace berth {

void assign_in_order(RequestQueue& queue, Time now) {
    for (Replica& replica : queue.replicas) {
        if (replica.is_idle() && !queue.waiting.empty()) queue.give(0, replica, now);
    }
}

/// Request n is for replica n modulo their number, as behind a plain load balancer.
void assign_in_turn(RequestQueue& queue, Time now) {
    const std::size_t count = queue.replicas.size();
    for (std::size_t turn = 0; turn < count; ++turn) {
        if (!queue.replicas[turn].is_idle()) continue;
        const auto is_its = [&](const Part& part) { return part.ticket % count == turn; };
        const auto part = std::ranges::find_if(queue.waiting, is_its);
        if (part == queue.waiting.end()) continue;
        queue.give(static_cast<std::size_t>(part - queue.waiting.begin()), queue.replicas[turn],
                   now);
    }
}

}  // namespace berth
