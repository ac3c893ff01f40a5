// The results of one workload under one or more policies.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/replay/replay.hpp"
#include "policies/simulation/metrics.hpp"

namespace berth::analysis {

struct PolicyResult {
    PlacementPolicy placement{};
    QueueOrder order{};
    std::vector<JobOutcome> outcomes;
    Metrics metrics;
    std::optional<Charge> cost;  ///< Only a recorded run has a cost.
};

/// `replay` is where the workload came from, or null if that is no recorded run.
[[nodiscard]] PolicyResult result_of(const Simulation& simulation, const Workload& workload,
                                     const Replay* replay);

struct Comparison {
    const Workload& workload;
    std::string setting;  ///< What was assumed, in words.
    std::optional<Seconds> recorded_makespan;
    std::vector<PolicyResult> results;
};

[[nodiscard]] std::string comparison_as_text(const Comparison& comparison);

/// The first policy's figures stand at the top, and if there are several, all under `results`.
[[nodiscard]] std::string comparison_as_json(const Comparison& comparison);

}  // namespace berth::analysis
