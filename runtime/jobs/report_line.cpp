#include "runtime/jobs/report_line.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace berth::runtime {
namespace {

bool take(ReportLine& line, std::string_view word) {
    const std::size_t equals = word.find('=');
    if (equals == 0 || equals > longest_metric_name) return false;
    const std::string_view key = word.substr(0, equals);
    const std::optional<double> value = to_double(word.substr(equals + 1));
    if (!value) return false;

    const bool is_amount = std::isfinite(*value) && *value >= 0;
    if (key == "step") {
        if (!is_amount || *value > highest_step || *value != std::floor(*value)) return false;
        line.step = static_cast<std::int64_t>(*value);
    } else if (key == "seconds" || key == "collective_seconds") {
        if (!is_amount) return false;
        (key == "seconds" ? line.seconds : line.collective_seconds) = value;
    } else {
        line.metrics.push_back({printable(key), *value});
    }
    return true;
}

}  // namespace

std::optional<double> ReportLine::metric(std::string_view name) const {
    const auto found = std::ranges::find(metrics, name, &Metric::name);
    return found == metrics.end() ? std::nullopt : std::optional(found->value);
}

ReportLine parse_report_line(std::string_view text, std::string& refused, ReportLine start) {
    ReportLine line = std::move(start);
    for (const std::string_view word : split(text)) {
        if (!take(line, word) && refused.empty()) {
            refused = printable(word.substr(0, longest_metric_name));
        }
    }
    return line;
}

}  // namespace berth::runtime
