#pragma once

#include "policies/mixing/catalogue.hpp"

namespace berth {

/// Keeps replicas that are slow to load for a while after their start, though plans change their
/// minds, as the first plans do while speeds are being learnt.
class Lingering {
public:
    explicit Lingering(Seconds shortest_life) : shortest_life_(shortest_life) {}

    /// The plan, with the young replicas of earlier plans that `slots` and the deployments' limits
    /// leave room for.
    [[nodiscard]] DeploymentPlan with_young_replicas(DeploymentPlan plan,
                                                     const Catalogue& catalogue,
                                                     std::vector<std::size_t> slots, Time now);

private:
    struct Growth {
        Time time = -never;  ///< When the config last gained a job.
        std::size_t jobs = 0;
    };

    Seconds shortest_life_;
    std::vector<Growth> growths_;
};

}  // namespace berth
