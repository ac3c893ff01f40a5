#pragma once

#include <limits>
#include <span>
#include <string>

#include "launcher/report/bill.hpp"

namespace berth {

/// Jobs past `most_jobs_shown` in a run are summed in one row.
[[nodiscard]] std::string report_as_text(
    std::span<const Bill> bills,
    std::size_t most_jobs_shown = std::numeric_limits<std::size_t>::max());

}  // namespace berth
