// What the report says of a run that is a study.
#pragma once

#include "analysis/report/report.hpp"
#include "analysis/text/json.hpp"

namespace berth::analysis {

/// Null, or empty, for a run that is no study.
[[nodiscard]] Json study_fields(const RunCosts& costs);
[[nodiscard]] std::string study_text(const RunCosts& costs, std::size_t most_trials_listed);

/// The study's own fields first, and then the whole report's.
[[nodiscard]] std::string study_as_json(const Report& report);

}  // namespace berth::analysis
