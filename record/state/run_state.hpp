// The one fold of a record's rows into the state of its run. Status, reports, replay and resuming
// all read this state. It keeps only the latest few samples, so it can follow a run of any length.
//
// The state is the same whether the rows come in the journal's order, or table by table with only
// the latest revision of each. The samples that it depends on are the latest energy of each meter,
// the latest CPU use of each slot, the highest and the latest step of each attempt, and the live
// metrics of rank 0 of each job's latest attempt.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "record/rows/rows.hpp"
#include "record/state/live_metrics.hpp"

namespace berth::record {

/// A job with its latest attempt. A run may have a million, so this stays small.
struct JobHistory {
    JobRow row;
    std::optional<AttemptRow> last_attempt;
    Slots slots;                       ///< The latest attempt's slots, sorted.
    std::optional<std::int64_t> step;  ///< The step that the latest attempt last reported.
    std::int64_t highest_step = no_number;
    std::int64_t highest_step_of_earlier_legs = no_number;
    LiveMetrics metrics;
    std::vector<Prerequisite> after;  ///< The jobs that it waits for in the last leg.
    std::int32_t attempts_in_earlier_legs = 0;
    std::int32_t failures_in_last_leg = 0;
    bool is_replica = false;

    [[nodiscard]] bool ran_in_last_leg() const {
        return last_attempt && last_attempt->attempt >= attempts_in_earlier_legs;
    }
};

struct TrialHistory {
    TrialRow row;
    std::map<std::string, std::string> values;  ///< The trial's parameters, by name.
    std::vector<CurveRow> curve;
};

struct StudyHistory {
    StudyRow row;
    /// Every job of the study. One that has no row of its own yet is a running trial.
    std::map<JobId, TrialHistory> trials;
    std::map<std::string, double> importances;  ///< By parameter.
};

/// The events that only reports and replays need.
struct FullHistory {
    struct Job {
        std::vector<AttemptRow> attempts;      ///< Sorted by key.
        std::vector<PlacementRow> placements;  ///< Sorted by key.
        std::vector<ParameterRow> parameters;
    };

    IdDeque<JobId, Job> jobs;
    std::vector<ScoreRow> scores;
    std::vector<LinkRow> links;
    std::vector<PoolRow> pools;
    std::vector<DependencyRow> dependencies;
    std::vector<MixRow> mixes;
};

class RunState {
public:
    enum class Detail : std::uint8_t { latest, full };

    RunState() = default;
    explicit RunState(Detail detail);

    /// A row that refers to nothing is left out, and noted in `contradiction`.
    void apply(const Row& row);

    /// Null before the first leg.
    [[nodiscard]] const RunRow* last_leg() const;
    [[nodiscard]] bool is_last_leg(LegId leg) const { return index_of(leg) + 1 == legs.size(); }

    RunKind command{};
    IdVector<LegId, RunRow> legs;
    IdVector<SlotId, SlotRow> slots;
    IdDeque<JobId, JobHistory> jobs;
    std::vector<SubmissionRow> submissions;
    std::vector<SiteRow> site;  ///< Every leg's settings, without the text of their files.
    std::map<std::tuple<SlotId, std::string>, SpeedRow> speeds;  ///< Every leg's, by their keys.
    std::vector<BudgetRow> budgets;  ///< From the last leg that has any, sorted by currency.
    std::map<JobId, WaitRow> waits;  ///< The reasons that hold in the last leg.
    std::map<PoolId, Slots> pools;   ///< The last leg's pools.
    std::size_t pool_count = 0;      ///< Over all legs.
    std::optional<StudyHistory> study;
    std::optional<ServiceRow> service;  ///< The latest leg's.
    std::vector<MetricNameRow> metric_names;

    /// A worker that was killed before it described its meters leaves a gap in their ids.
    std::map<MeterId, MeterRow> meters;
    std::size_t meter_count = 0;
    std::map<MeterId, EnergyRow> last_readings;
    std::map<SlotId, CpuUseRow> last_cpu_use;

    /// The latest time at which a leg or an attempt started or ended, or a meter was read.
    Time last_moment = 0;

    std::optional<FullHistory> history;  ///< Kept only with Detail::full.
    std::string_view contradiction;      ///< The first way in which the rows disagreed, if any.

private:
    void add(const RunRow& row);
    void add(const SiteRow& row);
    void add(const SlotRow& row);
    void add(const ScoreRow& row);
    void add(const SpeedRow& row);
    void add(const LinkRow& row);
    void add(const PoolRow& row);
    void add(const BudgetRow& row);
    void add(const JobRow& row);
    void add(const ParameterRow& row);
    void add(const DependencyRow& row);
    void add(const SubmissionRow& row);
    void add(const WaitRow& row);
    void add(const AttemptRow& row);
    void add(const PlacementRow& row);
    void add(const StepRow& row);
    void add(const MetricNameRow& row);
    void add(const MetricRow& row);
    void add(const MeterRow& row);
    void add(const EnergyRow& row);
    void add(const CpuUseRow& row);
    void add(const StudyRow& row);
    void add(const TrialRow& row);
    void add(const CurveRow& row);
    void add(const ImportanceRow& row);
    void add(const ServiceRow& row);
    void add(const ReplicaRow& row);
    void add(const MixRow& row);

    void start_leg();
    bool require(bool holds, std::string_view otherwise);
    bool require_job(JobId job);
    [[nodiscard]] JobHistory* job_in_latest_attempt(const RankId& rank);
    TrialHistory& trial_of(JobId job);

    /// In table order, a study's jobs and parameters come before the study's own row.
    std::map<JobId, TrialHistory> trials_before_study_;
    LiveMetricChoice live_metrics_;
};

}  // namespace berth::record
