// The report channel: lines of key=value that a rank appends to $BERTH_REPORT.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "policies/core/time.hpp"
#include "record/rows/metric_names.hpp"
#include "record/rows/sample_rows.hpp"

namespace berth::runtime {

inline constexpr std::size_t longest_metric_name = 100;
inline constexpr double highest_step = 9e15;  // whole numbers are exact in a double up to here

struct Metric {
    std::string name;
    double value = 0;

    static auto fields(auto& self) { return std::tie(self.name, self.value); }
};

struct ReportLine {
    std::optional<std::int64_t> step;
    std::optional<Seconds> seconds;
    std::optional<Seconds> collective_seconds;  ///< The part of `seconds` spent in collectives.
    std::vector<Metric> metrics;

    /// A line that stands for many has their last values in `metrics`, and the sums of the
    /// others here.
    std::vector<Metric> bookkeeping;
    std::int64_t folded_steps = 0;  ///< How many steps those lines began.

    /// A line that was not read from $BERTH_REPORT has either metrics, which its `step` only
    /// labels, or `folded_steps` and the mean `seconds` of those.
    record::MetricSource source{};

    /// For such a line, the epoch that its own source last named. The metric "epoch" may come from
    /// another source, which is not in step with this one.
    std::optional<double> epoch;

    /// Steps of different phases, as of two progress bars, are different work. Reported steps are
    /// all of phase 0.
    std::uint32_t phase = 0;

    /// A line with neither a time nor a new number adds metrics to the step before it.
    [[nodiscard]] bool begins_step_after(std::int64_t last) const {
        if (source != record::MetricSource::report) return folded_steps > 0;
        return seconds || collective_seconds || (step && step != last);
    }

    [[nodiscard]] std::optional<double> metric(std::string_view name) const;

    static auto fields(auto& self) {
        return std::tie(self.step, self.seconds, self.collective_seconds, self.metrics,
                        self.bookkeeping, self.folded_steps, self.source, self.epoch, self.phase);
    }
};

/// Keeps the words that are well formed. The first malformed word is put in `refused`, if that is
/// empty. `start` is what came earlier on the same line.
[[nodiscard]] ReportLine parse_report_line(std::string_view text, std::string& refused,
                                           ReportLine start = {});

}  // namespace berth::runtime
