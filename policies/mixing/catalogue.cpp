#include "policies/mixing/catalogue.hpp"

#include <algorithm>
#include <array>

namespace berth {
namespace {

class PlanLister {
public:
    /// Counts rise by `growth` of themselves, or by 1. At most `most_used` configs have any,
    /// beside those of the deployments that must.
    PlanLister(const Catalogue& catalogue, double growth, std::size_t most_used, std::size_t most)
        : catalogue_(&catalogue),
          growth_(growth),
          uses_left_(most_used),
          most_(most),
          plan_(catalogue.configs.size()),
          free_(catalogue.slots),
          replicas_(catalogue.deployments.size()) {}

    /// False if there are too many.
    bool list_from(std::size_t place) {  // NOLINT(misc-no-recursion): once for each config
        if (place == plan_.size()) return keep_if_whole();
        if (!list_from(place + 1)) return false;
        const ReplicaConfig& config = catalogue_->configs[place];
        const Deployment& deployment = catalogue_->deployments[config.deployment];
        const std::size_t uses = deployment.fewest > 0 ? 0 : 1;
        if (uses > uses_left_) return true;

        std::size_t& replicas = replicas_[config.deployment];
        for (std::size_t sharing = 0; sharing < config.sharings.size(); ++sharing) {
            const std::size_t each = config.sharings[sharing].replicas;
            const std::size_t most =
                std::min(free_[config.kind] / config.slots, (deployment.most - replicas) / each);
            const std::size_t needed =
                (std::max(deployment.fewest, replicas) - replicas + each - 1) / each;
            for (std::size_t jobs = 1; jobs <= most; jobs = count_after(jobs, needed, most)) {
                plan_[place] = {jobs, sharing};
                free_[config.kind] -= jobs * config.slots;
                replicas += jobs * each;
                uses_left_ -= uses;
                if (!list_from(place + 1)) return false;
                uses_left_ += uses;
                replicas -= jobs * each;
                free_[config.kind] += jobs * config.slots;
            }
        }
        plan_[place] = {};
        return true;
    }

    std::vector<DeploymentPlan> plans;

private:
    /// No step passes over the count that is needed, or the largest.
    [[nodiscard]] std::size_t count_after(std::size_t jobs, std::size_t needed,
                                          std::size_t most) const {
        std::size_t next = jobs + 1 + static_cast<std::size_t>(growth_ * static_cast<double>(jobs));
        for (const std::size_t stop : {needed, most}) {
            if (jobs < stop) next = std::min(next, stop);
        }
        return next;
    }

    bool keep_if_whole() {
        constexpr std::size_t visits_for_each = 50;
        const bool has_fewest = std::ranges::equal(replicas_, catalogue_->deployments,
                                                   std::greater_equal{}, {}, &Deployment::fewest);
        if (has_fewest && free_ != catalogue_->slots) plans.push_back(plan_);
        return plans.size() <= most_ && ++visits_ <= visits_for_each * most_;
    }

    const Catalogue* catalogue_;
    double growth_;
    std::size_t uses_left_;
    std::size_t most_;
    std::size_t visits_ = 0;
    DeploymentPlan plan_;
    std::vector<std::size_t> free_;
    std::vector<std::size_t> replicas_;
};

}  // namespace

std::vector<DeploymentPlan> deployment_plans(const Catalogue& catalogue, std::size_t most) {
    // Few configs are needed at once: with fractions of a slot, the optimum would use two.
    constexpr auto coarsenings = std::to_array<std::pair<double, std::size_t>>({{0, SIZE_MAX},
                                                                                {0, 3},
                                                                                {0.1, 3},
                                                                                {0.25, 3},
                                                                                {0.1, 2},
                                                                                {0.25, 2},
                                                                                {1, 2},
                                                                                {1, 1},
                                                                                {1e3, 1}});
    std::vector<DeploymentPlan> plans;
    for (const auto& [growth, most_used] : coarsenings) {
        PlanLister lister(catalogue, growth, most_used, most);
        const bool are_few_enough = lister.list_from(0);
        plans = std::move(lister.plans);
        if (are_few_enough) break;
    }
    return plans;
}

std::vector<std::size_t> slots_held(const Catalogue& catalogue, const DeploymentPlan& plan) {
    std::vector<std::size_t> held(catalogue.slots.size());
    for (std::size_t i = 0; i < plan.size(); ++i) {
        held[catalogue.configs[i].kind] += plan[i].jobs * catalogue.configs[i].slots;
    }
    return held;
}

}  // namespace berth
