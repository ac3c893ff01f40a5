// Chooses the replicas of a service, and the share of its requests for each variant.
//
//     cost_rate = idle cost rate of the slots that are held + sum of rate x cost of a request
//     cost      = cost_rate + cost_rate_per_accuracy x (the best variant's accuracy - the mix's)
//
// A variant's capacity comes from simulating its replicas. That is slow, so each plan is first
// scored with a bound in its place, and only those that could still be the best are simulated.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "policies/mixing/catalogue.hpp"
#include "policies/simulation/service_simulator.hpp"
#include "policies/sizing/bounds.hpp"

namespace berth {

struct MixQuery {
    double load = 0;      ///< Requests a second.
    double headroom = 1;  ///< The replicas must be able to take this many times the load.
    double cost_rate_per_accuracy = 0;
    double least_accuracy = -never;
    std::vector<std::size_t> slots;  ///< The most slots of each kind to hold; empty for no limit.

    /// Beside `load`, the requests a second that ask for each variant by name; empty for none.
    std::vector<double> loads_by_name;
};

struct Mix {
    std::size_t plan = 0;
    std::vector<double> shares;  ///< Each variant's share of the requests.
    double accuracy = 0;
    double cost_rate = 0;
    double cost = 0;

    /// The part of the load that the mix can carry, up to 1; below 0 if it is not accurate enough.
    double fitness = 0;

    [[nodiscard]] bool is_better_than(const Mix& other) const {
        return std::tie(other.fitness, cost) < std::tie(fitness, other.cost);
    }
};

class MixPlanner {
public:
    /// Without a test, each latency model gives the time for which a request holds its replica.
    MixPlanner(Catalogue catalogue, std::optional<LoadTest> test);

    [[nodiscard]] const Catalogue& catalogue() const { return catalogue_; }
    [[nodiscard]] const std::vector<DeploymentPlan>& plans() const { return plans_; }

    /// How many pools have been simulated.
    [[nodiscard]] std::size_t trials() const { return trials_; }

    [[nodiscard]] bool fits(std::size_t plan, const MixQuery& query) const;

    /// The best shares for one plan.
    [[nodiscard]] Mix mix_on(std::size_t plan, const MixQuery& query);

    /// Both require that there is a plan. `best_of_all` simulates every plan, and is the reference
    /// for `best`.
    [[nodiscard]] Mix best(const MixQuery& query);
    [[nodiscard]] Mix best_of_all(const MixQuery& query);

private:
    /// One variant's replicas, which many plans have in common.
    struct Pool {
        std::vector<ReplicaCount> replicas;
        double idle_cost_rate = 0;
        double busy_cost_rate = 0;
        double plain_rate = 0;  ///< Requests a second with no merging and no latency target.
        double capacity = 0;    ///< Only an upper bound until the pool is simulated.
        bool is_simulated = false;

        /// Where merging beats the plain rate, it spreads the same cost over more requests.
        [[nodiscard]] double cost_per_request() const {
            return replicas.empty() ? 0 : busy_cost_rate / std::max(plain_rate, capacity);
        }
    };

    [[nodiscard]] Pool pool_of(const DeploymentPlan& uses) const;
    [[nodiscard]] std::vector<std::size_t> candidates(const MixQuery& query) const;
    [[nodiscard]] Mix as_known(std::size_t plan, const MixQuery& query) const;

    /// Returns whether the plan had a pool left to simulate.
    bool simulate_a_pool_of(std::size_t plan);

    Catalogue catalogue_;
    std::optional<LoadTest> test_;
    std::vector<DeploymentPlan> plans_;
    std::vector<Pool> pools_;
    /// For each plan, the index of each variant's pool.
    std::vector<std::vector<std::size_t>> pools_of_;
    std::size_t trials_ = 0;
};

}  // namespace berth
