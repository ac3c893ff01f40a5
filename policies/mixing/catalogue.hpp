// What a service could run, and what it would draw.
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

/// So many replicas on one slot.
struct Sharing {
    std::size_t replicas = 1;
    SharedLatencyModel model;  ///< Of one of them, while all are busy.
    double busy_watts = 0;     ///< Of them all, above the slot's idle power.
};

/// A deployment on one kind of slot.
struct ReplicaConfig {
    std::size_t deployment = 0;
    std::size_t kind = 0;
    std::size_t slots = 1;  ///< That each of its jobs holds.
    double idle_watts = 0;
    std::vector<Sharing> sharings;  ///< None if it cannot be used.
};

struct Catalogue {
    std::vector<double> accuracies;  ///< Of each variant; higher is better.
    std::vector<Deployment> deployments;
    std::vector<ReplicaConfig> configs;
    std::vector<std::size_t> slots;  ///< Of each kind.

    [[nodiscard]] std::size_t variant_of(std::size_t config) const {
        return deployments[configs[config].deployment].variant;
    }
};

/// How many jobs a hosting has, and which of its sharings they use.
struct Use {
    std::size_t jobs = 0;
    std::size_t sharing = 0;

    friend auto operator<=>(const Use&, const Use&) = default;
};

/// A use for each hosting.
using DeploymentPlan = std::vector<Use>;

/// Every lineup that has a replica, fits the slots and keeps to each deployment's limits. If there
/// would be more than `most`, large counts rise in steps, so that there are not.
[[nodiscard]] std::vector<DeploymentPlan> lineups_of(const Catalogue& catalogue, std::size_t most);

/// Of each kind.
[[nodiscard]] std::vector<std::size_t> slots_held(const Catalogue& catalogue,
                                                  const DeploymentPlan& lineup);

}  // namespace berth
