#include "policies/mixing/batch_plan.hpp"

#include <algorithm>

#include "policies/mixing/shares.hpp"

namespace berth {

std::vector<double> batch_shares(std::span<const double> accuracies, std::optional<double> floor) {
    if (accuracies.size() == 1) return {1};
    std::vector<Taker> takers;
    // Any cost that grows faster than accuracy picks the floor's neighbours.
    for (const double accuracy : accuracies) takers.push_back({1, accuracy * accuracy, accuracy});
    return cheapest_shares(takers, floor.value_or(std::ranges::max(accuracies)));
}

DeploymentPlan plan_for_batch(const Catalogue& catalogue, std::span<const std::size_t> left,
                              std::vector<std::size_t> slots, DeploymentPlan plan) {
    std::vector<std::size_t> of_variant(left.size());
    std::vector<std::size_t> of_deployment(catalogue.deployments.size());
    const auto count = [&](std::size_t i, std::size_t jobs) {
        const ReplicaConfig& config = catalogue.configs[i];
        slots[config.kind] -= std::min(slots[config.kind], jobs * config.slots);
        of_variant[catalogue.variant_of(i)] += jobs;
        of_deployment[config.deployment] += jobs;
    };
    for (std::size_t i = 0; i < plan.size(); ++i) {
        if (left[catalogue.variant_of(i)] == 0 || catalogue.configs[i].sharings.empty())
            plan[i] = {};
        count(i, plan[i].jobs);
    }
    for (;;) {
        std::optional<std::size_t> neediest;
        std::pair<bool, double> greatest_need;
        for (std::size_t i = 0; i < plan.size(); ++i) {
            const ReplicaConfig& config = catalogue.configs[i];
            const Deployment& deployment = catalogue.deployments[config.deployment];
            const std::size_t replicas = of_variant[deployment.variant];
            if (config.sharings.empty() || slots[config.kind] < config.slots ||
                of_deployment[config.deployment] >= deployment.most ||
                replicas >= left[deployment.variant]) {
                continue;
            }
            const std::pair need(of_deployment[config.deployment] < deployment.fewest,
                                 static_cast<double>(left[deployment.variant]) /
                                     (static_cast<double>(replicas) + 0.5));
            if (neediest && need <= greatest_need) continue;
            neediest = i;
            greatest_need = need;
        }
        if (!neediest) return plan;
        ++plan[*neediest].jobs;
        count(*neediest, 1);
    }
}

}  // namespace berth
