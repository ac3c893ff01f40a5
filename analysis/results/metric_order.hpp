// A script says much besides its results: its learning rate, its speed, its settings. This orders
// the metrics for places that have room for a few. It decides what is shown, and never a ranking.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/costs/run_costs.hpp"

namespace berth::analysis {

/// Which way is better, as far as a study or the metric's name says.
enum class Better : std::int8_t { lower = -1, not_known = 0, higher = 1 };

struct KnownMetric {
    std::string name;
    Better better = Better::not_known;
    bool has_curve = false;
    bool is_incidental = false;  ///< It is a setting, a counter or a speed, or it never varies.
};

/// Every metric that a job of those runs has, the likeliest to be the result first.
[[nodiscard]] std::vector<KnownMetric> metrics_in_order(std::span<const RunCosts> runs);

/// As in "loss, accuracy and 12 more".
[[nodiscard]] std::string list_metrics(std::span<const KnownMetric> metrics);

/// As in `did you mean "loss"? The jobs have loss, accuracy`, for a name that is none of them.
[[nodiscard]] std::string suggest_metric(std::string_view name,
                                         const std::vector<KnownMetric>& metrics);

}  // namespace berth::analysis
