#pragma once

#include <vector>

#include "policies/simulation/simulator.hpp"

namespace berth {

/// A schedule's figures, as PAL defines them. A job's completion time (JCT) is from its submission
/// to its finish.
struct Metrics {
    Seconds mean_jct = 0;
    Seconds geomean_jct = 0;
    Seconds p99_jct = 0;
    Seconds max_jct = 0;
    Seconds makespan = 0;
    /// Slot-time held, over slots x the last finish. Waiting on a straggler counts, and a shared
    /// slot counts once.
    double utilisation = 0;
    int restarts = 0;
};

/// Requires at least one job.
[[nodiscard]] Metrics measure(const std::vector<SimulatedJob>& jobs,
                              const std::vector<JobOutcome>& outcomes, std::size_t slot_count);

}  // namespace berth
