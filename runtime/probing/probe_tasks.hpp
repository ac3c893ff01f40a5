// Runs built-in workloads for berth's own ends, outside the scheduler and the record.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/token.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace berth::runtime {

struct ProbeTask {
    Slots slots;
    std::vector<std::string> arguments;
    std::string peer_key = new_token();  ///< By which its ranks, or a node's probes, meet.
};

struct ProbeResult {
    std::map<std::string, double> metrics;  ///< The last value of each; none if it failed.
    std::string failure;
};

/// Starts them all at once, on slots that must differ, and stops any that hangs.
[[nodiscard]] std::vector<ProbeResult> run_probes(WorkerPool& workers,
                                                  const std::vector<ProbeTask>& probes);

}  // namespace berth::runtime
