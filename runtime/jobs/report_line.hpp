// The report channel: lines of key=value that a rank appends to $BERTH_REPORT.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "policies/core/time.hpp"

namespace berth {

inline constexpr std::size_t longest_report_line = 16384;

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

    [[nodiscard]] std::optional<double> metric(std::string_view name) const;

    static auto fields(auto& self) {
        return std::tie(self.step, self.seconds, self.collective_seconds, self.metrics);
    }
};

/// Keeps what it understands. The first word that it does not is put in `refused`, if that is
/// empty.
[[nodiscard]] ReportLine parse_report_line(std::string_view text, std::string& refused);

}  // namespace berth
