// Chooses the replicas of a service, and the share of its requests for each variant.
//
//     watts = idle power of the slots that are held + sum of rate x joules of a request
//     cost  = watts + watts_per_accuracy x (the best variant's accuracy - the mix's)
//
// A variant's capacity comes from simulating its replicas. That is slow, so each lineup is first
// scored with a bound in its place, and only those that could still be the best are simulated.
#pragma once

#include <tuple>
#include <vector>

#include "policies/mixing/catalogue.hpp"
#include "policies/simulation/service_simulator.hpp"
#include "policies/sizing/bounds.hpp"

namespace berth {

struct MixQuery {
    double load = 0;      ///< Requests a second.
    double headroom = 1;  ///< The replicas must be able to take that many times as much.
    double watts_per_accuracy = 0;
    double least_accuracy = -never;
    std::vector<std::size_t> slots;  ///< That it may hold, of each kind; none for all.
};

struct Mix {
    std::size_t lineup = 0;
    std::vector<double> shares;  ///< Of each variant.
    double accuracy = 0;
    double watts = 0;
    double cost = 0;

    /// The part of the load that it can carry, up to 1; below 0 if it is not accurate enough.
    double fitness = 0;

    [[nodiscard]] bool is_better_than(const Mix& other) const {
        return std::tie(other.fitness, cost) < std::tie(fitness, other.cost);
    }
};

class MixPlanner {
public:
    MixPlanner(Catalogue catalogue, LoadTest test);

    [[nodiscard]] const Catalogue& catalogue() const { return catalogue_; }
    [[nodiscard]] const std::vector<DeploymentPlan>& lineups() const { return lineups_; }

    /// How many pools have been simulated.
    [[nodiscard]] std::size_t trials() const { return trials_; }

    [[nodiscard]] bool fits(std::size_t lineup, const MixQuery& query) const;

    /// The best shares for one lineup.
    [[nodiscard]] Mix mix_on(std::size_t lineup, const MixQuery& query);

    /// Both require a lineup. The second simulates every one, and is the reference for the first.
    [[nodiscard]] Mix best(const MixQuery& query);
    [[nodiscard]] Mix best_of_all(const MixQuery& query);

private:
    /// One variant's replicas, which many lineups have in common.
    struct Pool {
        std::vector<ReplicaCount> replicas;
        double idle_watts = 0;
        double busy_watts = 0;
        double plain_rate = 0;  ///< With no merging, and no care for the target.
        double capacity = 0;    ///< A bound until it is simulated.
        bool is_simulated = false;

        /// Where merging beats the plain rate, it spreads the same power over more requests.
        [[nodiscard]] double joules_per_request() const {
            return replicas.empty() ? 0 : busy_watts / std::max(plain_rate, capacity);
        }
    };

    [[nodiscard]] Pool pool_of(const DeploymentPlan& uses) const;
    [[nodiscard]] std::vector<std::size_t> candidates(const MixQuery& query) const;
    [[nodiscard]] Mix as_known(std::size_t lineup, const MixQuery& query) const;

    /// Returns whether there was one left to simulate.
    bool simulate_a_pool_of(std::size_t lineup);

    Catalogue catalogue_;
    LoadTest test_;
    std::vector<DeploymentPlan> lineups_;
    std::vector<Pool> pools_;
    std::vector<std::vector<std::size_t>> pools_of_;  ///< Of each lineup, by variant.
    std::size_t trials_ = 0;
};

}  // namespace berth
