// Carries what a run knew of its own slots over to hardware that it never ran on.
#pragma once

#include <optional>

#include "analysis/costs/run_summary.hpp"
#include "analysis/replay/scenario.hpp"

namespace berth::analysis {

/// A pool that had all its leg's GPUs, or all its CPU slots, gets all of those. Any other gets the
/// devices of the same names, or failing those the same. A cluster with neither gives all its
/// slots. GPUs that are known to have less than `least_gpu_bytes` are left out.
[[nodiscard]] Pool pool_on(const Cluster& other, const RunSummary& run, PoolId recorded,
                           Bytes least_gpu_bytes);

/// Each cluster's scores are over its own median slot. This is the factor that puts the other's on
/// the scale of the run's, going by the models of GPU that both have; nothing if there is none.
[[nodiscard]] std::optional<double> score_scale(const SimulatedHardware& own,
                                                const SimulatedHardware& other,
                                                std::string_view job_class);

/// The other's scores, on the run's scale and with the run's classes as well. Where it lacks a
/// class, `mixed` stands in.
[[nodiscard]] Scores comparable_scores(const SimulatedHardware& own,
                                       const SimulatedHardware& other);

}  // namespace berth::analysis
