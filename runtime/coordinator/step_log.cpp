#include "runtime/coordinator/step_log.hpp"

#include <algorithm>

namespace berth {

StepLog::StepLog(Recorder& recorder, std::size_t slot_count)
    : recorder_(&recorder), last_step_(slot_count, no_number) {
    for (const std::string& name : recorder.earlier_metrics()) {
        metric_numbers_.emplace(name, static_cast<std::int32_t>(metric_numbers_.size()));
    }
}

bool StepLog::add(const RankId& rank, const Reported& reported) {
    bool kept_all = true;
    std::int64_t& step = last_step_[reported.slot];
    for (const ReportLine& line : reported.lines) {
        // A line with neither a time nor a new number adds metrics to the step before it.
        if (line.seconds || line.collective_seconds || (line.step && line.step != step)) {
            step = line.step.value_or(step + 1);
            const Seconds compute = line.seconds && line.collective_seconds
                                        ? std::max(0.0, *line.seconds - *line.collective_seconds)
                                        : unknown;
            recorder_->add(StepRow{rank, step, reported.time, line.seconds.value_or(unknown),
                                   compute, line.collective_seconds.value_or(unknown)});
        }
        for (const auto& [name, value] : line.metrics) {
            const std::optional<std::int32_t> metric = number_of(name);
            if (metric) recorder_->add(MetricRow{rank, step, *metric, value});
            kept_all &= metric.has_value();
        }
    }
    return kept_all;
}

std::optional<std::int32_t> StepLog::number_of(const std::string& metric) {
    if (const auto known = metric_numbers_.find(metric); known != metric_numbers_.end()) {
        return known->second;
    }
    if (metric_numbers_.size() == most_metric_names) return std::nullopt;
    const auto number = static_cast<std::int32_t>(metric_numbers_.size());
    recorder_->add(MetricNameRow{number, metric});
    return metric_numbers_[metric] = number;
}

}  // namespace berth
