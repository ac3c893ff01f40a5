#pragma once

#include <vector>

#include "launcher/report/bill.hpp"

namespace berth {

/// How the run's energy came to be known, how it was shared out, and what it leaves out.
[[nodiscard]] std::vector<Assumption> meter_notes(const RunSummary& run);

}  // namespace berth
