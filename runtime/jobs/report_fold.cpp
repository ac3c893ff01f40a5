#include "runtime/jobs/report_fold.hpp"

#include <cmath>
#include <utility>

namespace berth::runtime {

void ReportFold::add(const ReportLine& line, std::int64_t times, std::int64_t steps,
                     std::int64_t step) {
    ReportLine& folded = line_ ? *line_ : line_.emplace();
    if (steps > 0) {
        folded.step = step;
        folded.seconds = line.seconds;
        folded.collective_seconds = line.collective_seconds;
        folded.folded_steps += steps;
    }
    // Sums leave out what is not finite.
    const auto term = [](double value) -> long double { return std::isfinite(value) ? value : 0; };
    for (const auto& [name, value] : line.metrics) {
        Values& values = metrics_[name];
        values.earlier += term(values.last) + term(value) * static_cast<long double>(times - 1);
        values.last = value;
    }
}

std::optional<ReportLine> ReportFold::take() {
    if (!line_) return std::nullopt;
    for (const auto& [name, values] : std::exchange(metrics_, {})) {
        line_->metrics.push_back({name, values.last});
        if (values.earlier == 0) continue;
        line_->bookkeeping.push_back(
            {record::folded_name(name), static_cast<double>(values.earlier)});
    }
    return std::exchange(line_, std::nullopt);
}

}  // namespace berth::runtime
