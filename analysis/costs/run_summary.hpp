// What a run's record says, job by job. These are measurements only; RunCosts puts prices on them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "policies/accounting/tenancies.hpp"
#include "policies/serving/histogram.hpp"
#include "record/storage/read_state.hpp"

namespace berth::analysis {

/// The 5th, 25th, 50th, 75th and 95th percentiles.
using Spread = std::array<Seconds, 5>;

/// One rank's time on one slot. A rank with several slots has its steps on the first.
struct RankSummary {
    record::RankId id;
    SlotId slot{};
    Interval held;
    Seconds slot_seconds = 0;    ///< Its share of the slot, summed over `held`.
    Seconds shared_seconds = 0;  ///< The part of `held` for which it had a neighbour.

    std::size_t steps = 0;
    std::optional<Spread> seconds;  ///< Only the last attempt has spreads and a trend.
    std::optional<Spread> compute_seconds;
    std::vector<Seconds> trend;  ///< Mean compute times, or else step times, from first to last.
};

/// What a job's ranks last said of a metric, in the latest attempt that has it.
struct JobMetric {
    std::size_t name = 0;     ///< Its place in RunSummary::metrics.
    std::int32_t number = 0;  ///< Of the rows that count, which are all from one source.
    std::int32_t attempt = 0;
    double of_lowest_rank = unknown;
    double mean = unknown;  ///< Over the ranks.
};

/// A metric's name, and how it behaves in the whole run.
struct MetricSummary {
    std::string name;
    std::size_t jobs = 0;       ///< Those that have it.
    bool is_asked_for = false;  ///< A job reported it, or has a pattern for it.
    bool has_curve = false;     ///< A rank gave it different values as it went on.
    bool differs = false;       ///< Two jobs ended with different values.
};

/// The part of a slot that the job asked for; 1 if its row holds no such thing.
[[nodiscard]] inline double fraction_of(const record::JobRow& job) {
    constexpr double least = 1e-6;
    return job.fraction >= least && job.fraction < 1 ? job.fraction : 1;
}

struct JobSummary {
    record::JobRow job;
    std::vector<record::ParameterRow> parameters;
    std::vector<record::AttemptRow> attempts;
    std::vector<RankSummary> ranks;  ///< The ranks of all attempts, in order.

    std::size_t steps = 0;                ///< The most steps of any rank in the last attempt.
    std::optional<Seconds> step_seconds;  ///< Medians over that attempt's ranks and steps.
    std::optional<Seconds> compute_seconds;
    std::optional<Seconds> collective_seconds;
    std::vector<JobMetric> metrics;  ///< Sorted by name.

    /// The time for which the job's attempts ran, without the waits between them.
    Seconds seconds = 0;

    [[nodiscard]] const std::string& kind() const {
        return job.sweep.empty() ? job.name : job.sweep;
    }

    [[nodiscard]] std::map<std::string, std::string> values_by_name() const {
        std::map<std::string, std::string> values;
        for (const record::ParameterRow& row : parameters) values[row.name] = row.value;
        return values;
    }

    /// Null if the job has no value of that name.
    [[nodiscard]] const JobMetric* metric(std::optional<std::size_t> name) const {
        if (!name) return nullptr;
        const auto found = std::ranges::lower_bound(metrics, *name, {}, &JobMetric::name);
        return found != metrics.end() && found->name == *name ? &*found : nullptr;
    }

    /// Whether the work of attempt `last` includes that of `attempt`, as it does from a checkpoint.
    [[nodiscard]] bool is_part_of(std::int32_t attempt, std::int32_t last) const {
        return !job.is_superseded(attempt) &&
               (attempt == last || (attempt < last && job.checkpoints != 0));
    }

    /// The most that one rank held in any attempt of the job as it is now.
    [[nodiscard]] double peak_ram_bytes() const {
        double peak = unknown;
        for (const record::AttemptRow& attempt : attempts) {
            if (!job.is_superseded(attempt.attempt)) peak = std::fmax(peak, attempt.peak_ram_bytes);
        }
        return peak;
    }

    [[nodiscard]] std::span<const RankSummary> ranks_of(std::int32_t attempt) const {
        return std::ranges::equal_range(ranks, attempt, {},
                                        [](const RankSummary& rank) { return rank.id.attempt; });
    }
    [[nodiscard]] std::span<const RankSummary> last_ranks() const {
        const bool has_any = !attempts.empty() && !job.is_superseded(attempts.back().attempt);
        return ranks_of(has_any ? attempts.back().attempt : no_number);
    }

    bool is_a_sound_trial = false;  ///< The study cancels such a trial by choice, not as waste.
    bool is_replica = false;        ///< A replica did its work however it ended.

    /// An attempt is wasted if its job came to nothing, or started afresh after it.
    [[nodiscard]] bool was_wasted(const record::AttemptRow& attempt) const {
        if (is_replica) return false;
        if (job.is_superseded(attempt.attempt)) {
            return job.checkpoints == 0 && attempt.state != JobState::succeeded;
        }
        if (is_a_sound_trial && attempt.state == JobState::cancelled) return false;
        if (job.state == JobState::failed || job.state == JobState::cancelled) return true;
        return job.checkpoints == 0 && attempt.state != JobState::succeeded &&
               attempt.state != JobState::running;
    }

    /// The work that the job got done, in time at a slowdown of 1. A retry that starts afresh
    /// undoes what came before.
    [[nodiscard]] Seconds work(Time end_of_run, const auto& slowdown_of) const {
        Seconds sum = 0;
        for (const record::AttemptRow& attempt : attempts) {
            const bool starts_afresh = job.checkpoints == 0 && job.state == JobState::succeeded;
            if (starts_afresh || attempt.attempt == job.first_attempt) sum = 0;
            sum += (std::fmin(attempt.end, end_of_run) - attempt.start) / slowdown_of(attempt);
        }
        return sum;
    }
};

struct StudySummary {
    record::StudyRow row;
    std::vector<record::TrialRow> trials;  ///< Sorted by job.
    std::map<std::string, double> importances;
};

/// What a language model's replicas of one variant did on one kind of slot.
struct TokenSummary {
    record::TokenRow tokens;
    LatencyHistogram to_first;
    LatencyHistogram between;
    std::vector<JobId> replicas;
};

struct ServiceSummary {
    record::ServiceRow row;  ///< The last leg's row.
    std::vector<record::TrafficRow> traffic;
    LatencyHistogram latencies;
    std::vector<record::MixRow> mixes;
    std::map<std::pair<std::string, std::string>, TokenSummary> tokens;  ///< By variant and device.

    [[nodiscard]] bool is_language_model() const { return row.protocol == "openai"; }
};

struct RunSummary {
    record::RunFolder folder;
    std::filesystem::path record;
    /// A leg with no end of its own has the last moment that the record knows of.
    IdVector<LegId, record::RunRow> legs;
    record::RunRow run;                 ///< The last leg, with the start of the first.
    std::vector<record::SiteRow> site;  ///< Every leg's settings, without the text of their files.
    IdVector<SlotId, record::SlotRow> slots;
    IdVector<SlotId, std::map<std::string, double>> scores;  ///< Latest scores, by class.
    std::map<SlotId, record::ScoreRow>
        slow_slots;  ///< The worst score with which each was named slow.
    std::map<MeterId, record::MeterRow> meters;
    std::vector<record::MetricNameRow> metric_names;  ///< By number, so one for each source.
    std::vector<MetricSummary> metrics;               ///< Sorted by name.
    IdDeque<JobId, JobSummary> jobs;
    std::optional<StudySummary> study;
    std::optional<ServiceSummary> service;

    /// What a replay needs besides, in the order in which it was recorded.
    std::vector<record::ScoreRow> score_changes;
    std::vector<record::LinkRow> links;
    std::vector<record::PoolRow> pools;
    std::vector<record::DependencyRow> dependencies;
    std::vector<record::SpeedRow> speeds;

    [[nodiscard]] Interval span() const { return {run.start, run.end}; }

    [[nodiscard]] bool was_killed() const { return run.stop_reason == record::StopReason::killed; }

    /// Job by job, in the order of JobSummary::ranks.
    [[nodiscard]] std::vector<Holding> holdings() const;

    /// The run's length, without the pauses between legs.
    [[nodiscard]] Seconds seconds() const;

    /// The run's folder, or its HDF5 file if that was given under another name.
    [[nodiscard]] const std::filesystem::path& path() const {
        return record == folder.record() && !folder.root.empty() ? folder.root : record;
    }

    /// The place in `metrics` of a name that some job has.
    [[nodiscard]] std::optional<std::size_t> find_metric(std::string_view name) const;

    [[nodiscard]] record::MetricSource source_of(const JobMetric& metric) const {
        return metric_names[static_cast<std::size_t>(metric.number)].source;
    }

    /// A study ignores case if no metric has its name exactly.
    [[nodiscard]] bool is_metric_of_study(std::string_view name) const;

    /// Null unless the job is a study's trial.
    [[nodiscard]] const record::TrialRow* trial_of(JobId job) const;
};

/// Leaves the steps to step_summary.hpp, and the metrics to metric_summary.hpp. Throws InputError
/// for a record whose tables contradict each other.
[[nodiscard]] RunSummary summarise(const record::RecordReader& record,
                                   record::Particulars particulars = record::Particulars::kept);

/// Requires that a row's id is one of `table`'s.
template <typename Table, typename Id>
[[nodiscard]] decltype(auto) referred_to(const record::RecordReader& record, Table& table, Id id) {
    if (!table.has(id)) {
        record.reject("a row refers to a job, slot, meter or leg that is not there");
    }
    return table[id];
}

}  // namespace berth::analysis
