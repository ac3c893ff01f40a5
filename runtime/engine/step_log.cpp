#include "runtime/engine/step_log.hpp"

#include <algorithm>
#include <utility>

namespace berth::runtime {

StepLog::StepLog(RunLog& log, const std::vector<std::string>& earlier_metrics) : log_(&log) {
    for (const std::string& name : earlier_metrics) {
        metric_numbers_.emplace(name, static_cast<std::int32_t>(metric_numbers_.size()));
    }
}

bool StepLog::add(Reporter& reporter, const Reported& reported) {
    const record::RankId& rank = reporter.rank;
    const bool had_dropped = reporter.has_dropped;
    std::int64_t& step = reporter.step;
    for (const ReportLine& line : reported.lines) {
        std::int64_t steps_without_row = line.folded_steps;
        if (line.begins_step_after(step)) {
            step = line.step.value_or(step + 1);
            const Seconds compute = line.seconds && line.collective_seconds
                                        ? std::max(0.0, *line.seconds - *line.collective_seconds)
                                        : unknown;
            log_->add(record::StepRow{rank, step, reported.time, line.seconds.value_or(unknown),
                                      compute, line.collective_seconds.value_or(unknown)});
            --steps_without_row;
        }
        if (steps_without_row > 0) {
            add_metric(rank, step, record::folded_name("step"),
                       static_cast<double>(steps_without_row));
        }
        for (const auto& [name, value] : line.metrics) {
            if (admits(reporter, name)) {
                add_metric(rank, step, name, value);
            } else if (!std::exchange(reporter.has_dropped, true)) {
                add_metric(rank, step, record::names_dropped_metric, 1);
            }
        }
        for (const auto& [name, value] : line.bookkeeping) {
            const bool is_of_dropped =
                !name.starts_with('(') && !metric_numbers_.contains(name.substr(0, name.find(' ')));
            if (!is_of_dropped) add_metric(rank, step, name, value);
            reporter.has_dropped |= name == record::names_dropped_metric;
        }
    }
    return reporter.has_dropped == had_dropped;
}

bool StepLog::admits(Reporter& reporter, const std::string& metric) const {
    return metric_numbers_.size() < record::most_metric_names || metric_numbers_.contains(metric) ||
           reporter.spares_taken++ < spare_names;
}

void StepLog::add_metric(const record::RankId& rank, std::int64_t step, const std::string& metric,
                         double value) {
    const auto [entry, is_new] =
        metric_numbers_.try_emplace(metric, static_cast<std::int32_t>(metric_numbers_.size()));
    if (is_new) log_->add(record::MetricNameRow{entry->second, metric});
    log_->add(record::MetricRow{rank, step, entry->second, value});
}

}  // namespace berth::runtime
