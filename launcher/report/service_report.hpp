// What the report says of a run that is a service.
#pragma once

#include "launcher/output/json.hpp"
#include "launcher/report/project.hpp"

namespace berth {

/// Null, or empty, for a run that is no service.
[[nodiscard]] Json service_fields(const Bill& bill);
[[nodiscard]] std::string service_text(const Bill& bill);

/// The service's own fields first, and then the whole report's.
[[nodiscard]] std::string service_as_json(const Project& project);

/// Its percentiles, in milliseconds, and the same in words.
[[nodiscard]] Json latency_fields(const LatencyHistogram& latencies);
[[nodiscard]] std::string latency_text(const LatencyHistogram& latencies);

}  // namespace berth
