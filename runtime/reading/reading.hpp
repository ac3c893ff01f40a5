// What the readers of a script's output and files give.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/jobs/report_line.hpp"

namespace berth::runtime {

inline constexpr std::size_t most_values_in_a_reading = 1000;

/// Values that a script gave together, as on one line or in one row.
struct Values {
    record::MetricSource source{};
    std::vector<Metric> metrics;
    std::optional<std::int64_t> step;
    std::optional<double> epoch;

    /// Takes a value under the script's own name for it, which may be that of the step or the
    /// epoch. A name such as "port" or "timestamp" is no metric's, and is passed over.
    void add(std::string_view name, double value);
};

/// The text with no space, no "=" and nothing that cannot be shown.
[[nodiscard]] std::string as_metric_name(std::string_view text);

/// Names that count steps or epochs, in any case.
[[nodiscard]] bool names_step(std::string_view name);
[[nodiscard]] bool names_epoch(std::string_view name);

/// How far one of a script's counters has got.
struct Count {
    /// The earlier kind is the better measure of a script's pace.
    enum class Kind : std::uint8_t { bar, step, epoch };

    Kind kind{};
    std::string counter;  ///< Tells this counter from the script's others of its kind.
    std::int64_t value = 0;
    std::optional<Time> time;  ///< When it got there, if the script says.

    // The rest is for a bar.
    bool is_unfinished = false;
    std::optional<double> epoch;
    std::optional<Seconds> step_seconds;
};

struct Findings {
    std::vector<Values> readings;
    std::vector<Count> counts;

    /// Adds the reading unless it is empty, and the count that its step or its epoch makes.
    void add(Values reading, std::optional<Time> time = {});
};

}  // namespace berth::runtime
