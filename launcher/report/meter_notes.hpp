#pragma once

#include <string>
#include <vector>

#include "launcher/report/bill.hpp"

namespace berth {

/// How the run's energy came to be known, how it was shared out, and what it leaves out.
[[nodiscard]] std::vector<Assumption> meter_notes(const Bill& bill);

/// As in "GPUs from NVML", once each.
[[nodiscard]] std::vector<std::string> meter_methods(const Bill& bill);

/// As in "memory, fans and disks"; empty if a meter covered each whole node.
[[nodiscard]] std::string parts_not_metered(const Bill& bill);

}  // namespace berth
