// What the text of a report and that of an estimate have in common.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/report/report.hpp"

namespace berth::analysis {

/// The carbon beside the familiar comparisons, and for each unit of work.
[[nodiscard]] std::string carbon_in_context(double co2_kg, const std::optional<CarbonScore>& score);

[[nodiscard]] std::string assumptions_table(const std::vector<Assumption>& assumptions);

}  // namespace berth::analysis
