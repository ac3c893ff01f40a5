// What a service could run, and at what cost. A cost rate is in watts when planning for energy or
// carbon, and in dollars an hour when planning for rent; one catalogue uses one unit.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "policies/serving/latency_model.hpp"

namespace berth {

/// One way of running a variant, with the number of replicas that it may have over all slots.
struct Deployment {
    std::size_t variant = 0;
    std::size_t fewest = 0;
    std::size_t most = SIZE_MAX;
};

/// A number of replicas that share one slot.
struct Sharing {
    std::size_t replicas = 1;
    SharedLatencyModel model;   ///< One replica's latency while all are busy.
    double busy_cost_rate = 0;  ///< What all the replicas add, when busy, to the idle cost rate.
};

/// A deployment on one kind of slot.
struct ReplicaConfig {
    std::size_t deployment = 0;
    std::size_t kind = 0;
    std::size_t slots = 1;  ///< The slots that each job of this config holds.
    double idle_cost_rate = 0;
    std::vector<Sharing> sharings;  ///< Empty if the config cannot be used.
};

struct Catalogue {
    std::vector<double> accuracies;  ///< One for each variant; higher is better.
    std::vector<Deployment> deployments;
    std::vector<ReplicaConfig> configs;
    std::vector<std::size_t> slots;  ///< How many slots there are of each kind.

    [[nodiscard]] std::size_t variant_of(std::size_t config) const {
        return deployments[configs[config].deployment].variant;
    }
};

/// How many jobs a replica config has, and which of its sharings they use.
struct Use {
    std::size_t jobs = 0;
    std::size_t sharing = 0;

    friend auto operator<=>(const Use&, const Use&) = default;
};

/// A use for each of the catalogue's configs.
using DeploymentPlan = std::vector<Use>;

/// Every plan that has a replica, fits the slots and keeps to each deployment's limits. If there
/// would be more than `most`, large counts rise in steps, so that there are not.
[[nodiscard]] std::vector<DeploymentPlan> deployment_plans(const Catalogue& catalogue,
                                                           std::size_t most);

/// How many slots of each kind the plan holds.
[[nodiscard]] std::vector<std::size_t> slots_held(const Catalogue& catalogue,
                                                  const DeploymentPlan& plan);

}  // namespace berth
