#pragma once

#include <string>
#include <string_view>

namespace berth::record {

/// A run records so many names of metrics, and one rank no more.
inline constexpr std::size_t most_metric_names = 10'000;

/// The record's own metrics, whose names have a space, as no job's can. `folded_name("samples")` is
/// the sum of those values of `samples` that have no row, and that of "step" counts such steps.
[[nodiscard]] inline std::string folded_name(std::string_view metric) {
    return std::string(metric) + " (folded sum)";
}

/// From this row on, some names that were new for its rank were dropped.
inline constexpr const char* names_dropped_metric = "(names dropped)";

/// The row's rank wrote over its report file, so that lines may have gone unread.
inline constexpr const char* lines_lost_metric = "(lines lost)";

/// The row's rank has begun to report its steps. That many of its first rows of steps were read
/// from its output before then, and do not count. Nor do the steps that were folded into those.
inline constexpr const char* steps_replaced_metric = "(steps replaced)";

[[nodiscard]] inline bool is_bookkeeping(std::string_view metric) {
    return metric.find(' ') != std::string_view::npos;
}

/// Whether the name has a word such as "loss" or "accuracy" in it, as in "val/loss" and "Acc@1".
[[nodiscard]] bool is_named_like_a_result(std::string_view metric);

}  // namespace berth::record
