#pragma once

#include "record/rows/service_rows.hpp"

namespace berth::analysis {

/// As in "120 of 500 results (24.0%), 2 of them errors; about 3m10s left (estimated)". The time
/// left is for a batch that is running `now`.
[[nodiscard]] std::string batch_progress(const record::ServiceRow& service, Time now = unknown);

}  // namespace berth::analysis
