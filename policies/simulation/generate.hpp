// Made-up clusters and traces, in the rough proportions of published ones.
#pragma once

#include <string>
#include <vector>

#include "policies/cluster/profile.hpp"
#include "policies/core/random.hpp"
#include "policies/core/time.hpp"

namespace berth {

/// One row of a trace.
struct TraceJob {
    std::string name;
    Time submit = 0;
    std::size_t ranks = 1;
    std::string model;
    std::string job_class;
    Seconds work = 0;
};

/// Compute scores spread by 4%, with one slot in fifty a straggler; memory scores by 1%.
[[nodiscard]] Profile generate_profile(std::size_t nodes, std::size_t slots_per_node,
                                       Random& random);

/// Many short, narrow jobs and a few long, wide ones, of six models, which take `classes` in turn.
/// The jobs arrive at random, at a rate that asks for `load` times the cluster, or all at once if
/// `load` is 0.
[[nodiscard]] std::vector<TraceJob> generate_trace(std::size_t count, std::size_t slot_count,
                                                   const std::vector<std::string>& classes,
                                                   double load, Random& random);

}  // namespace berth
