#include "analysis/costs/step_summary.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "policies/core/random.hpp"
#include "policies/core/statistics.hpp"
#include "record/rows/metric_names.hpp"

namespace berth::analysis {
namespace {

constexpr std::size_t most_steps_kept = 2'000'000;
constexpr std::size_t trend_points = 40;

RankSummary& rank_of(const record::RecordReader& record, JobSummary& job,
                     const record::RankId& id) {
    const auto rank = std::ranges::lower_bound(job.ranks, id, {}, &RankSummary::id);
    if (rank == job.ranks.end() || rank->id != id) record.reject("a step has no placement");
    return *rank;
}

/// The most steps that any one rank may keep.
std::size_t fair_share(const IdDeque<JobId, JobSummary>& jobs) {
    std::vector<std::size_t> counts;
    for (const JobSummary& job : jobs) {
        for (const RankSummary& rank : job.last_ranks()) counts.push_back(rank.steps);
    }
    std::ranges::sort(counts);
    std::size_t room = most_steps_kept;
    for (std::size_t i = 0; i < counts.size(); room -= counts[i++]) {
        if (const std::size_t share = room / (counts.size() - i); counts[i] > share) {
            return std::max<std::size_t>(share, 1);
        }
    }
    return most_steps_kept;
}

/// A rank's times of one sort, in the order of its steps.
using Times = std::vector<Seconds>;

/// The steps of one rank that its percentiles are taken from.
struct SampledSteps {
    std::size_t seen = 0;
    std::size_t count = 0;
    Times whole;
    Times compute;
    Times collective;

    /// Selection sampling, which keeps exactly `room` of `total`, in order.
    void offer(const record::StepRow& step, std::size_t total, std::size_t room, Random& random) {
        if (total > room && random.below(total - seen++) + count >= room) return;
        ++count;
        const auto keep = [&](Times& times, Seconds time) {
            if (!std::isfinite(time)) return;
            times.reserve(std::min(total, room));
            times.push_back(time);
        };
        keep(whole, step.seconds);
        keep(compute, step.compute_seconds);
        keep(collective, step.collective_seconds);
    }
};

std::optional<Spread> spread_of(Times times) {
    if (times.empty()) return std::nullopt;
    Spread spread{0.05, 0.25, 0.5, 0.75, 0.95};
    for (double& point : spread) {
        const auto nth = times.begin() + std::lround(point * static_cast<double>(times.size() - 1));
        std::ranges::nth_element(times, nth);
        point = *nth;
    }
    return spread;
}

Times trend_of(const Times& times) {
    const std::ptrdiff_t points = std::min<std::ptrdiff_t>(trend_points, std::ssize(times));
    Times trend(static_cast<std::size_t>(points));
    for (std::ptrdiff_t i = 0; i < points; ++i) {
        trend[static_cast<std::size_t>(i)] =
            mean({times.begin() + i * std::ssize(times) / points,
                  times.begin() + (i + 1) * std::ssize(times) / points});
    }
    return trend;
}

std::optional<Seconds> median_over(const std::vector<SampledSteps>& ranks,
                                   Times SampledSteps::* sort) {
    Times all;
    for (const SampledSteps& rank : ranks) {
        all.insert(all.end(), (rank.*sort).begin(), (rank.*sort).end());
    }
    if (all.empty()) return std::nullopt;
    return median(std::move(all));
}

void summarise_job(const std::vector<SampledSteps>& kept, JobSummary& job) {
    for (std::size_t i = 0; i < kept.size(); ++i) {
        RankSummary& rank = job.ranks[i];
        rank.seconds = spread_of(kept[i].whole);
        rank.compute_seconds = spread_of(kept[i].compute);
        rank.trend = trend_of(rank.compute_seconds ? kept[i].compute : kept[i].whole);
    }
    for (const RankSummary& rank : job.last_ranks()) job.steps = std::max(job.steps, rank.steps);
    job.step_seconds = median_over(kept, &SampledSteps::whole);
    job.compute_seconds = median_over(kept, &SampledSteps::compute);
    job.collective_seconds = median_over(kept, &SampledSteps::collective);
}

std::set<std::int32_t> useful_attempts(const JobSummary& job) {
    std::set<std::int32_t> useful;
    for (const record::AttemptRow& attempt : job.attempts) {
        if (!job.was_wasted(attempt)) useful.insert(attempt.attempt);
    }
    return useful;
}

/// The numbers of the reported metrics that have any of these names. What a script only prints
/// cannot be summed, as it may be a running total or a setting.
std::set<std::int32_t> metrics_named(const RunSummary& run, const std::set<std::string>& names) {
    std::set<std::int32_t> metrics;
    for (std::int32_t number = 0; const record::MetricNameRow& metric : run.metric_names) {
        if (metric.source == record::MetricSource::report && names.contains(metric.name)) {
            metrics.insert(number);
        }
        ++number;
    }
    return metrics;
}

/// Unknown for a job of which some values may be missing.
IdVector<JobId, double> sum_metric(const record::RecordReader& record, const RunSummary& run,
                                   const std::string& name) {
    const auto metrics = metrics_named(
        run, {name, name + "s", record::folded_name(name), record::folded_name(name + "s")});
    const auto drops = metrics_named(run, {record::names_dropped_metric});
    const auto losses = metrics_named(run, {record::lines_lost_metric});
    IdVector<JobId, std::set<std::int32_t>> useful;
    for (const JobSummary& job : run.jobs) useful.add(useful_attempts(job));
    IdVector<JobId, double> sums(run.jobs.size());
    // The ranks that had reported the metric before any of their names was dropped.
    std::set<record::RankId> reporters;
    record.for_each<record::MetricRow>([&](const record::MetricRow& row) {
        if (!referred_to(record, useful, row.of.job).contains(row.of.attempt)) return;
        if (metrics.contains(row.metric)) {
            if (std::isfinite(row.value)) sums[row.of.job] += row.value;
            if (!drops.empty()) reporters.insert(row.of);
        } else if (losses.contains(row.metric) ||
                   (drops.contains(row.metric) && !reporters.contains(row.of))) {
            sums[row.of.job] = unknown;
        }
    });
    return sums;
}

/// How a rank's rows of steps differ from the steps that it took.
struct StepCorrection {
    std::size_t replaced_rows = 0;  ///< The first ones, which do not count.
    std::size_t folded_steps = 0;   ///< Those that have no row.
};

using StepCorrections = std::map<record::RankId, StepCorrection>;

StepCorrections step_corrections(const record::RecordReader& record, const RunSummary& run) {
    const auto folded = metrics_named(run, {record::folded_name("step")});
    const auto replaced = metrics_named(run, {record::steps_replaced_metric});
    StepCorrections corrections;
    if (folded.empty() && replaced.empty()) return corrections;
    record.for_each<record::MetricRow>([&](const record::MetricRow& row) {
        const bool is_folded = folded.contains(row.metric);
        if (!is_folded && !replaced.contains(row.metric)) return;
        const bool is_count = row.value >= 0 && row.value < 1e18;
        if (!is_count) record.reject("a count of steps is no count");
        const auto count = static_cast<std::size_t>(row.value);
        StepCorrection& own = corrections[row.of];
        own = is_folded ? StepCorrection{own.replaced_rows, own.folded_steps + count}
                        : StepCorrection{.replaced_rows = count};
    });
    return corrections;
}

void for_each_step_that_counts(const record::RecordReader& record, StepCorrections corrections,
                               const auto& on_step) {
    std::erase_if(corrections, [](const auto& entry) { return entry.second.replaced_rows == 0; });
    record.for_each<record::StepRow>([&](const record::StepRow& row) {
        const auto own = corrections.find(row.of);
        if (own == corrections.end()) {
            on_step(row);
        } else if (--own->second.replaced_rows == 0) {
            corrections.erase(own);
        }
    });
}

}  // namespace

void summarise_steps(const record::RecordReader& record, RunSummary& run) {
    IdDeque<JobId, JobSummary>& jobs = run.jobs;
    const StepCorrections corrections = step_corrections(record, run);
    for_each_step_that_counts(record, corrections, [&](const record::StepRow& row) {
        ++rank_of(record, referred_to(record, jobs, row.of.job), row.of).steps;
    });

    const std::size_t room = fair_share(jobs);
    Random random(0);
    IdVector<JobId, std::vector<SampledSteps>> kept(jobs.size());
    for_each_step_that_counts(record, corrections, [&](const record::StepRow& row) {
        JobSummary& job = jobs[row.of.job];
        const RankSummary& rank = rank_of(record, job, row.of);
        if (row.of.attempt != job.attempts.back().attempt ||
            job.job.is_superseded(row.of.attempt)) {
            return;
        }
        kept[row.of.job].resize(job.ranks.size());
        kept[row.of.job][static_cast<std::size_t>(&rank - job.ranks.data())].offer(row, rank.steps,
                                                                                   room, random);
    });
    for (const auto& [rank, correction] : corrections) {
        rank_of(record, referred_to(record, jobs, rank.job), rank).steps += correction.folded_steps;
    }
    for (const JobId id : jobs.ids()) summarise_job(std::exchange(kept[id], {}), jobs[id]);
}

IdVector<JobId, double> count_units(const record::RecordReader& record, const RunSummary& run,
                                    const std::string& unit) {
    const IdDeque<JobId, JobSummary>& jobs = run.jobs;
    if (unit == "run") return IdVector<JobId, double>(jobs.size(), 1);
    if (unit != "step") return sum_metric(record, run, unit);
    IdVector<JobId, double> steps(jobs.size());
    for (const JobId id : jobs.ids()) {
        for (const std::int32_t attempt : useful_attempts(jobs[id])) {
            std::size_t most = 0;
            for (const RankSummary& rank : jobs[id].ranks_of(attempt)) {
                most = std::max(most, rank.steps);
            }
            steps[id] += static_cast<double>(most);
        }
    }
    return steps;
}

}  // namespace berth::analysis
