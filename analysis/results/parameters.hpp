// A job's parameters. The record holds them as they were typed.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "analysis/costs/run_summary.hpp"
#include "analysis/text/json.hpp"

namespace berth::analysis {

using Parameters = std::map<std::string, std::string>;

/// Without those of a trial whose conditions do not hold.
[[nodiscard]] Parameters parameters_of(const RunSummary& run, JobId job);

/// A number, a truth value or a list if the text is one, and otherwise the text. Digits that no
/// number would give back, such as "007", stay text.
[[nodiscard]] Json typed_value(std::string_view text);

}  // namespace berth::analysis
