// The few metrics of a running job that are kept at hand, for `status` to show.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "record/rows/sample_rows.hpp"

namespace berth::record {

inline constexpr std::size_t most_live_metrics = 4;

/// Latest values, sorted by their metrics' numbers.
using LiveMetrics = std::vector<std::pair<std::size_t, double>>;

/// Knows which of a run's metrics are most worth showing: first the reported ones, then those that
/// are named like results.
class LiveMetricChoice {
public:
    /// Takes the names in the order of their numbers.
    void add(const MetricNameRow& name);

    void keep_if_worth_showing(LiveMetrics& kept, const MetricRow& value) const;

private:
    struct Metric {
        std::size_t name_hash = 0;
        std::optional<std::pair<int, std::int32_t>> place;  ///< The lowest is shown first.
    };

    std::vector<Metric> metrics_;
};

}  // namespace berth::record
