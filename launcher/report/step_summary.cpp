#include "launcher/report/step_summary.hpp"

#include <algorithm>
#include <cmath>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

class Samples {
public:
    void add(double value) {
        if (!std::isnan(value)) values_.push_back(value);
    }

    [[nodiscard]] std::optional<double> take_median() {
        if (values_.empty()) return std::nullopt;
        return median(std::move(values_));
    }

private:
    std::vector<double> values_;
};

struct Steps {
    std::map<std::int32_t, std::size_t> of_rank;
    Samples whole;
    Samples compute;
    Samples collective;
};

}  // namespace

void summarise_steps(const RecordReader& record, IdVector<JobId, JobSummary>& jobs) {
    std::map<JobId, Steps> by_job;
    record.for_each<StepRow>([&](const StepRow& row) {
        const JobSummary& job = referred_to(record, jobs, row.of.job);
        if (job.attempts.empty() || job.attempts.back().attempt != row.of.attempt) return;
        Steps& steps = by_job[row.of.job];
        ++steps.of_rank[row.of.rank];
        steps.whole.add(row.seconds);
        steps.compute.add(row.compute_seconds);
        steps.collective.add(row.collective_seconds);
    });
    for (auto& [id, steps] : by_job) {
        JobSummary& job = jobs[id];
        for (const auto& [rank, count] : steps.of_rank) job.steps = std::max(job.steps, count);
        job.step_seconds = steps.whole.take_median();
        job.compute_seconds = steps.compute.take_median();
        job.collective_seconds = steps.collective.take_median();
    }
}

void summarise_metrics(const RecordReader& record, IdVector<JobId, JobSummary>& jobs) {
    std::map<std::pair<JobId, std::int32_t>, MetricRow> latest;
    record.for_each<MetricRow>([&](const MetricRow& row) {
        MetricRow& kept = latest.try_emplace({row.of.job, row.metric}, row).first->second;
        if (std::pair(row.of.attempt, kept.of.rank) >= std::pair(kept.of.attempt, row.of.rank)) {
            kept = row;
        }
    });
    std::map<std::int32_t, std::string> names;
    record.for_each<MetricNameRow>(
        [&](MetricNameRow row) { names[row.metric] = std::move(row.name); });
    for (const auto& [key, row] : latest) {
        referred_to(record, jobs, row.of.job).metrics[names[row.metric]] = row.value;
    }
}

}  // namespace berth
