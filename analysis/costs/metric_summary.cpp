#include "analysis/costs/metric_summary.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "analysis/costs/running_mean.hpp"
#include "record/rows/metric_names.hpp"

namespace berth::analysis {
namespace {

constexpr std::size_t nameless = SIZE_MAX;

/// A rank's last row of one name.
struct LastValue {
    std::size_t name = 0;
    std::int32_t number = 0;
    std::int32_t attempt = 0;
    double value = unknown;
    bool has_changed = false;  ///< An earlier row of the same source had another value.
};

/// By rank, and then sorted by name.
using LastValues = std::map<std::int32_t, std::vector<LastValue>>;

/// Lists the run's names, and returns the place among them of each of the record's numbers.
std::vector<std::size_t> list_names(RunSummary& run) {
    std::map<std::string_view, std::size_t> places;
    for (const record::MetricNameRow& row : run.metric_names) {
        if (!record::is_bookkeeping(row.name)) places[row.name] = 0;
    }
    for (auto& [name, place] : places) {
        place = run.metrics.size();
        run.metrics.push_back({std::string(name)});
    }
    std::vector<std::size_t> names;
    names.reserve(run.metric_names.size());
    for (const record::MetricNameRow& row : run.metric_names) {
        names.push_back(record::is_bookkeeping(row.name) ? nameless : places[row.name]);
    }
    return names;
}

void keep_last(const record::MetricRow& row, std::size_t name, std::vector<LastValue>& values) {
    LastValue last{name, row.metric, row.of.attempt, row.value};
    const auto kept = std::ranges::lower_bound(values, name, {}, &LastValue::name);
    if (kept == values.end() || kept->name != name) {
        values.insert(kept, last);
    } else if (last.attempt >= kept->attempt) {
        last.has_changed =
            kept->number == last.number && (kept->has_changed || kept->value != last.value);
        *kept = last;
    }
}

/// For each name, first the ranks that count, from the lowest.
std::vector<LastValue> best_first(LastValues ranks, const RunSummary& run) {
    if (ranks.size() == 1) return std::move(ranks.begin()->second);
    std::vector<LastValue> all;
    for (const auto& [rank, values] : ranks) all.insert(all.end(), values.begin(), values.end());
    std::ranges::stable_sort(all, {}, [&](const LastValue& last) {
        const auto source = run.metric_names[static_cast<std::size_t>(last.number)].source;
        return std::tuple(last.name, -std::int64_t{last.attempt}, source);
    });
    return all;
}

std::vector<JobMetric> join_ranks(const std::vector<LastValue>& values, RunSummary& run) {
    std::vector<JobMetric> metrics;
    RunningMean mean;
    for (const LastValue& last : values) {
        if (metrics.empty() || metrics.back().name != last.name) {
            metrics.push_back({last.name, last.number, last.attempt, last.value});
            mean = {};
        }
        JobMetric& metric = metrics.back();
        if (last.number != metric.number || last.attempt != metric.attempt) continue;
        mean.add(last.value);
        metric.mean = mean.value;
        run.metrics[last.name].has_curve |= last.has_changed;
    }
    return metrics;
}

void describe_metrics(RunSummary& run) {
    std::vector<double> firsts(run.metrics.size());
    for (const JobSummary& job : run.jobs) {
        for (const JobMetric& metric : job.metrics) {
            MetricSummary& whole = run.metrics[metric.name];
            if (whole.jobs++ == 0) firsts[metric.name] = metric.mean;
            whole.differs |= metric.mean != firsts[metric.name];
            whole.is_asked_for |= run.source_of(metric) <= record::MetricSource::pattern;
        }
    }
}

}  // namespace

void summarise_metrics(const record::RecordReader& record, RunSummary& run) {
    const std::vector<std::size_t> names = list_names(run);
    IdVector<JobId, LastValues> latest(run.jobs.size());
    record.for_each<record::MetricRow>([&](const record::MetricRow& row) {
        if (referred_to(record, run.jobs, row.of.job).job.is_superseded(row.of.attempt)) return;
        const auto number = static_cast<std::size_t>(row.metric);
        if (number >= names.size() || names[number] == nameless) return;
        keep_last(row, names[number], latest[row.of.job][row.of.rank]);
    });
    for (const JobId id : run.jobs.ids()) {
        run.jobs[id].metrics = join_ranks(best_first(std::exchange(latest[id], {}), run), run);
    }
    describe_metrics(run);
}

}  // namespace berth::analysis
