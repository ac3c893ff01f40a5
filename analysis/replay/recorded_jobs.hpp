// What a recorded job asked for and used, in the scheduler's terms.
#pragma once

#include "analysis/costs/run_costs.hpp"
#include "policies/learning/observations.hpp"
#include "policies/placement/demand.hpp"

namespace berth::analysis {

/// Requires a job that has run.
[[nodiscard]] Demand demand_of(const JobSummary& job, PoolId pool);

/// As in "4 slots (2 together on a node), 40.0 GB on each GPU".
[[nodiscard]] std::string describe_needs(const Demand& demand, Bytes gpu_bytes);

/// How busy those jobs keep a slot when they have it alone, and the most GPU memory that one holds.
/// Neighbours divide a GPU's cores too, so the busier of the GPU and its cores counts.
[[nodiscard]] Utilisation use_alone(const RunCosts& costs, std::span<const JobId> jobs);

}  // namespace berth::analysis
