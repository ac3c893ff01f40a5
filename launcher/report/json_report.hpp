#pragma once

#include <span>
#include <string>

#include "launcher/report/bill.hpp"

namespace berth {

/// docs/report.md lists the fields. Requires at least one bill.
[[nodiscard]] std::string report_as_json(std::span<const Bill> bills);

}  // namespace berth
