// The pools that can be bought, and what a search among them returns.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policies/simulation/service_simulator.hpp"
#include "policies/sizing/bounds.hpp"

namespace berth {

/// How many instances a pool has of each type, in the market's order.
using Counts = std::vector<std::size_t>;

struct InstanceType {
    std::string name;
    double usd_per_hour = 0;  ///< Above 0.
    SharedLatencyModel model;
    std::size_t most = 0;
    std::size_t replicas = 1;  ///< Replicas on each instance.
};

struct Market {
    std::vector<InstanceType> types;
    LoadTest test;

    [[nodiscard]] double price_of(const Counts& counts) const;
    [[nodiscard]] std::vector<ReplicaCount> pool_of(const Counts& counts) const;
    [[nodiscard]] Replicas replicas_in(const Counts& counts) const {
        return replicas_of(pool_of(counts));
    }
    [[nodiscard]] double bound_of(const Counts& counts) const {
        return capacity_bound(pool_of(counts), test.sizes, test.rules);
    }

    /// Every pool that is not empty and costs no more than that, cheapest first. If there would be
    /// more than `most`, each type's counts rise in steps, so that there are not.
    struct Listing {
        std::vector<Counts> pools;
        bool is_complete = true;
    };
    [[nodiscard]] Listing pools_within(double usd_per_hour, std::size_t most) const;
};

struct Sizing {
    std::optional<Counts> pool;
    std::size_t trials = 0;  ///< Pools that were simulated.
    std::size_t trials_to_pool = 0;
    bool is_exhaustive = false;  ///< Every better pool failed a bound or a trial.
};

/// berth's own searches. Bounds rule out most pools, and the rest are simulated, likeliest first.
[[nodiscard]] Sizing cheapest_pool(const Market& market, double rate);
[[nodiscard]] Sizing strongest_pool(const Market& market, double usd_per_hour);

/// Ribbon's Bayesian search for the cheapest pool (Li et al., SC 2021, arXiv 2207.11434).
[[nodiscard]] Sizing search_as_ribbon(const Market& market, double rate, std::uint64_t seed);

/// Kairos's choice of the strongest pool, with no trials. The market's first type is Kairos's base
/// type.
[[nodiscard]] Sizing choose_as_kairos(const Market& market, double usd_per_hour);
[[nodiscard]] double kairos_estimate(const Market& market, const Counts& counts);

}  // namespace berth
