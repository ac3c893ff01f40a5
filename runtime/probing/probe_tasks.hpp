// Runs the built-in workloads that measure slots and links. They are tasks like a job's ranks, but
// bypass the scheduler and the record.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/token.hpp"
#include "runtime/workers/allocation.hpp"

namespace berth::runtime {

struct ProbeTask {
    Slots slots;
    std::vector<std::string> arguments;
    std::string peer_key = new_token();  ///< Shared by the probes that work together.
};

struct ProbeResult {
    std::map<std::string, double> metrics;  ///< Each one's last value; none if the probe failed.
    std::string failure;
};

/// Starts all the probes at once, on slots that must differ, and stops any that hangs.
[[nodiscard]] std::vector<ProbeResult> run_probes(Allocation& allocation,
                                                  const std::vector<ProbeTask>& probes);

}  // namespace berth::runtime
