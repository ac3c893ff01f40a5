// The report's figures by name, for the formats that programs read.
#pragma once

#include "analysis/report/report.hpp"
#include "analysis/text/json.hpp"

namespace berth::analysis {

/// A charge's fields without time and rent, which idle energy does not have.
[[nodiscard]] Json energy_fields(const Charge& charge);
[[nodiscard]] Json cost_fields(const Charge& charge);
[[nodiscard]] Json job_fields(const RunCosts& costs, JobId id);
[[nodiscard]] Json report_fields(const Report& report);

/// With those in place of all the jobs' fields.
[[nodiscard]] Json report_fields(const Report& report, Json jobs);

/// `sci`, and `operational_score` for a score that may not be called that.
[[nodiscard]] Json score_fields(const std::optional<CarbonScore>& score);
[[nodiscard]] Json comparison_fields(double co2_kg);
[[nodiscard]] Json assumption_fields(const std::vector<Assumption>& assumptions);

}  // namespace berth::analysis
