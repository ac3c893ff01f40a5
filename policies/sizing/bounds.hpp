// Rates that no dispatch can exceed in the long run, because they leave queueing out.
#pragma once

#include <span>

#include "policies/serving/router.hpp"

namespace berth {

struct ReplicaCount {
    SharedLatencyModel model;
    std::size_t count = 0;
};

/// One replica's bound under any dispatch: the replica makes only its most efficient call, and the
/// largest requests are the ones that are missed. A pool's bound is the sum of its replicas'.
[[nodiscard]] double item_bound(const LatencyModel& model, const SizeMix& sizes,
                                const RoutingRules& rules);

/// For a dispatch that runs each request as one call. With p the sizes' probabilities, L the mean
/// times and q the shares of them that are within the target, it is the largest rate r with
///     sum over b of x[t,b] L[t,b] <= count[t]
///     sum over t of x[t,b]        <= r p[b]
///     sum of x[t,b] q[t,b]        >= r on_time_target
[[nodiscard]] double whole_request_bound(std::span<const ReplicaCount> pool, const SizeMix& sizes,
                                         const RoutingRules& rules);

/// `item_bound` or `whole_request_bound`, whichever holds for the rules.
[[nodiscard]] double capacity_bound(std::span<const ReplicaCount> pool, const SizeMix& sizes,
                                    const RoutingRules& rules);

[[nodiscard]] std::vector<SharedLatencyModel> replicas_of(std::span<const ReplicaCount> pool);

}  // namespace berth
