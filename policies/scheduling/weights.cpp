#include "policies/scheduling/weights.hpp"

#include <algorithm>
#include <cmath>

namespace berth {

void weigh(Batch& batch, const Situation& situation) {
    const auto slot_count = static_cast<double>(situation.beliefs.model().cluster.slots.size());
    const auto chain_of = [&](const Placement& job) {
        return situation.ranking.time_left(job.job, situation.now).value_or(0) +
               situation.roster.jobs[job.job].chain_after;
    };
    Seconds longest = 0;
    for (const Placement& job : batch.placements) longest = std::max(longest, chain_of(job));

    double sum = 0;
    for (Placement& job : batch.placements) {
        // A job that ends sooner gains that much itself, and frees its share of the slots for all
        // that wait.
        const bool only_the_last_counts = situation.order == QueueOrder::makespan && longest > 0;
        const double own = only_the_last_counts ? 0.1 + std::pow(chain_of(job) / longest, 4) : 1;
        job.weight =
            own + static_cast<double>(situation.queue.size() * job.demand.ranks) / slot_count;
        sum += job.weight;
    }
    for (Placement& job : batch.placements) {
        job.weight *= static_cast<double>(batch.placements.size()) / sum;
    }
}

}  // namespace berth
