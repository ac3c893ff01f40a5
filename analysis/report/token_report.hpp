// A language model's bill: its tokens, their times, and what a million of them cost.
#pragma once

#include "analysis/costs/run_costs.hpp"
#include "analysis/text/json.hpp"

namespace berth::analysis {

/// To be merged into the service's own fields.
[[nodiscard]] Json token_fields(const RunCosts& costs, const ServiceSummary& service);

/// Pairs of a heading and a line, for the whole service.
[[nodiscard]] std::vector<std::vector<std::string>> token_facts(const RunCosts& costs,
                                                                const ServiceSummary& service);

/// By variant and kind of device; empty if there is only one of each.
[[nodiscard]] std::string token_table(const RunCosts& costs, const ServiceSummary& service);

}  // namespace berth::analysis
