#pragma once

#include <string>
#include <vector>

#include "analysis/costs/run_costs.hpp"

namespace berth::analysis {

/// How the run's energy came to be known, how it was shared out, and what it leaves out.
[[nodiscard]] std::vector<Assumption> meter_notes(const RunCosts& costs);

/// As in "GPUs from NVML", once each.
[[nodiscard]] std::vector<std::string> meter_methods(const RunCosts& costs);

/// As in "memory, fans and disks"; empty if a meter covered each whole node.
[[nodiscard]] std::string parts_not_metered(const RunCosts& costs);

}  // namespace berth::analysis
