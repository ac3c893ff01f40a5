#include "runtime/engine/step_log.hpp"

#include <algorithm>
#include <utility>

namespace berth::runtime {
namespace {

constexpr auto from_report = record::MetricSource::report;

}  // namespace

StepLog::StepLog(RunLog& log, const std::vector<record::MetricNameRow>& earlier_metrics)
    : log_(&log) {
    for (const record::MetricNameRow& metric : earlier_metrics) {
        metric_numbers_.emplace(Name{metric.name, metric.source}, metric.metric);
        reported_names_ += metric.source == from_report ? 1 : 0;
    }
}

bool StepLog::add(Reporter& reporter, const Reported& event) {
    const record::RankId& rank = reporter.rank;
    const bool had_dropped = reporter.has_dropped;
    for (const ReportLine& line : event.lines) {
        add_step(reporter, line, event.time);
        const std::int64_t step =
            line.source == from_report ? reporter.step : line.step.value_or(no_number);
        for (const auto& [name, value] : line.metrics) {
            if (const Name metric{name, line.source}; admits(reporter, metric)) {
                add_metric(rank, step, metric, value);
            } else if (line.source == from_report && !std::exchange(reporter.has_dropped, true)) {
                add_metric(rank, step, {record::names_dropped_metric, from_report}, 1);
            }
        }
        for (const auto& [name, value] : line.bookkeeping) {
            const bool is_of_dropped =
                !name.starts_with('(') &&
                !metric_numbers_.contains({name.substr(0, name.find(' ')), from_report});
            if (!is_of_dropped) add_metric(rank, step, {name, from_report}, value);
            reporter.has_dropped |= name == record::names_dropped_metric;
        }
    }
    return reporter.has_dropped == had_dropped;
}

void StepLog::add_step(Reporter& reporter, const ReportLine& line, Time time) {
    std::int64_t steps_without_row = line.folded_steps;
    // Steps that were read leave the numbers of reported ones alone.
    std::int64_t step = reporter.step;
    if (line.begins_step_after(step)) {
        step = line.step.value_or(step + 1);
        if (line.source == from_report) reporter.step = step;
        if (line.source != from_report) {
            ++reporter.rows_of_read_steps;
        } else if (reporter.rows_of_read_steps > 0) {
            add_metric(reporter.rank, step, {record::steps_replaced_metric, from_report},
                       static_cast<double>(std::exchange(reporter.rows_of_read_steps, 0)));
        }
        const Seconds compute = line.seconds && line.collective_seconds
                                    ? std::max(0.0, *line.seconds - *line.collective_seconds)
                                    : unknown;
        log_->add(record::StepRow{reporter.rank, step, time, line.seconds.value_or(unknown),
                                  compute, line.collective_seconds.value_or(unknown)});
        --steps_without_row;
    }
    if (steps_without_row > 0) {
        add_metric(reporter.rank, step, {record::folded_name("step"), from_report},
                   static_cast<double>(steps_without_row));
    }
}

bool StepLog::admits(Reporter& reporter, const Name& metric) const {
    const std::size_t known =
        metric.second == from_report ? reported_names_ : metric_numbers_.size() - reported_names_;
    return known < record::most_metric_names || metric_numbers_.contains(metric) ||
           reporter.spares_taken++ < spare_names;
}

void StepLog::add_metric(const record::RankId& rank, std::int64_t step, const Name& metric,
                         double value) {
    const auto [entry, is_new] =
        metric_numbers_.try_emplace(metric, static_cast<std::int32_t>(metric_numbers_.size()));
    if (is_new) {
        log_->add(record::MetricNameRow{entry->second, metric.first, metric.second});
        reported_names_ += metric.second == from_report ? 1 : 0;
    }
    log_->add(record::MetricRow{rank, step, entry->second, value});
}

}  // namespace berth::runtime
