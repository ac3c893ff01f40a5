// Drives a Router in virtual time. A call takes one of its replica's measured times, drawn at
// random; dispatch and the network take none.
#pragma once

#include <span>
#include <vector>

#include "policies/serving/router.hpp"

namespace berth {

using Replicas = std::vector<SharedLatencyModel>;

struct ServiceOutcome {
    std::size_t offered = 0;
    std::size_t on_time = 0;
    std::size_t refused = 0;
    std::size_t calls = 0;
    std::size_t weighings = 0;          ///< Roughly, how often a request was weighed for a replica.
    std::vector<Seconds> latencies;     ///< Of the requests that were answered.
    std::vector<Seconds> busy_seconds;  ///< One for each replica.
    Time end = 0;

    [[nodiscard]] double on_time_share() const {
        return static_cast<double>(on_time) / static_cast<double>(offered);
    }
};

/// The simulation gives up once more than `most_misses` requests are missed. Requires a replica,
/// and arrivals in order.
[[nodiscard]] ServiceOutcome simulate_service(const Replicas& replicas, const RoutingRules& rules,
                                              std::span<const Arrival> arrivals, std::uint64_t seed,
                                              std::size_t most_misses = SIZE_MAX);

/// Generated traffic, and how much of it makes a trial.
struct LoadTest {
    RoutingRules rules;
    SizeMix sizes;
    ArrivalModel arrivals = ArrivalModel::poisson;
    std::size_t requests = 30'000;
    std::size_t seeds = 3;
    std::uint64_t first_seed = 0;

    /// A trial has more requests if it would otherwise be shorter than this many latency targets,
    /// and so end before an overload showed.
    double targets_spanned = 100;
    [[nodiscard]] std::size_t requests_at(double rate) const;

    /// If set, each trial adds its weighings to this counter.
    std::size_t* effort = nullptr;

    /// The share of requests on time, over all seeds. With `gives_up`, a share under the target is
    /// not exact.
    [[nodiscard]] double on_time_share(const Replicas& replicas, double rate,
                                       bool gives_up = false) const;
    [[nodiscard]] bool passes(const Replicas& replicas, double rate) const {
        return on_time_share(replicas, rate, true) >= rules.on_time_target;
    }

    /// The highest rate that passes, to within `precision` of itself, by bisection below `ceiling`.
    /// `floor` is known to pass. The result is 0 if a thousandth of the ceiling fails.
    [[nodiscard]] double capacity(const Replicas& replicas, double ceiling, double floor = 0,
                                  double precision = 0.003) const;
};

}  // namespace berth
