// What the report says of a run that is a service.
#pragma once

#include "analysis/report/report.hpp"
#include "analysis/text/json.hpp"

namespace berth::analysis {

/// Null, or empty, for a run that is no service.
[[nodiscard]] Json service_fields(const RunCosts& costs);
[[nodiscard]] std::string service_text(const RunCosts& costs);

/// The service's own fields first, and then the whole report's.
[[nodiscard]] std::string service_as_json(const Report& report);

/// What each of so many units of work has cost, as fields and in words.
[[nodiscard]] Json unit_cost_fields(const Charge& charge, double units);
[[nodiscard]] std::string unit_cost_text(const Charge& charge, double units);

/// A histogram's percentiles, as fields in milliseconds and in words.
[[nodiscard]] Json latency_fields(const LatencyHistogram& latencies);
[[nodiscard]] std::string latency_text(const LatencyHistogram& latencies);

}  // namespace berth::analysis
