#include "policies/mixing/lingering.hpp"

#include <algorithm>

namespace berth {

DeploymentPlan Lingering::with_young_replicas(DeploymentPlan plan, const Catalogue& catalogue,
                                              std::vector<std::size_t> slots, Time now) {
    growths_.resize(plan.size());
    std::vector<std::size_t> of_deployment(catalogue.deployments.size());
    for (std::size_t i = 0; i < plan.size(); ++i) {
        const ReplicaConfig& config = catalogue.configs[i];
        slots[config.kind] -= std::min(slots[config.kind], plan[i].jobs * config.slots);
        of_deployment[config.deployment] += plan[i].jobs;
    }
    for (std::size_t i = 0; i < plan.size(); ++i) {
        const ReplicaConfig& config = catalogue.configs[i];
        Growth& growth = growths_[i];
        const std::size_t wanted = now < growth.time + shortest_life_ ? growth.jobs : 0;
        std::size_t& replicas = of_deployment[config.deployment];
        for (; plan[i].jobs < wanted && !config.sharings.empty() &&
               slots[config.kind] >= config.slots &&
               replicas < catalogue.deployments[config.deployment].most;
             ++plan[i].jobs, ++replicas) {
            slots[config.kind] -= config.slots;
        }
        growth = {plan[i].jobs > growth.jobs ? now : growth.time, plan[i].jobs};
    }
    return plan;
}

}  // namespace berth
