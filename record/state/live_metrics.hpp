// The few metrics of a running job that are kept at hand, for `status` to show.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "record/rows/sample_rows.hpp"

namespace berth::record {

inline constexpr std::size_t most_live_metrics = 4;

/// Latest values, sorted by their metrics' numbers.
using LiveMetrics = std::vector<std::pair<std::size_t, double>>;

/// Keeps the value if its metric is among those most worth showing: first the reported ones, then
/// those that are named like results. `names` are all the run's, by number.
void keep_if_worth_showing(LiveMetrics& kept, const MetricRow& value,
                           const std::vector<MetricNameRow>& names);

}  // namespace berth::record
