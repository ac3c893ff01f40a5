#pragma once

#include <future>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "policies/tuning/searcher.hpp"
#include "record/folder/held_folder.hpp"
#include "runtime/engine/controller.hpp"
#include "runtime/engine/tuning/found_metrics.hpp"
#include "runtime/engine/tuning/study_spec.hpp"
#include "runtime/engine/tuning/trial_costs.hpp"
#include "runtime/engine/tuning/trial_reader.hpp"

namespace berth::runtime {

/// Runs a study: it gives the run a job for each trial, and halts those that the study gives up.
class Tuner final : public Controller {
public:
    /// Restores the trials of the run's earlier legs. Throws InputError.
    Tuner(StudySpec spec, const ControllerContext& context);

    [[nodiscard]] std::vector<record::Row> opening_rows() override;
    void on_row(const record::Row& row) override { costs_.add(row); }
    [[nodiscard]] Commands step(Time now, std::span<const RunEvent> events) override;

private:
    /// A trial whose job has not ended.
    struct ActiveTrial {
        std::optional<TrialReader> reader;         ///< While an attempt runs.
        std::optional<record::CurveRow> recorded;  ///< The last point of the record's curve.
        bool awaits_value = false;                 ///< Its last attempt ended on NaN.
        bool has_crashed = false;                  ///< Its last attempt had no chance to save.
        bool is_being_halted = false;
    };

    void restore_trials(const ControllerContext& context);
    void restore(TrialId id, const record::TrialHistory& trial, JobState job);
    void plan_first_trials(const ControllerContext& context);
    [[nodiscard]] JobSpec next_job(std::vector<std::string> values) const;
    TrialId add_trial(const Point& point, JobId job);

    void on(const AttemptStarted& event);
    void on(const RankReported& event);
    void on(const AttemptFinished& event);
    void on(const JobDropped& event);
    void on(const Stopping& /*event*/) { is_stopping_ = true; }
    void on(const LegEnded& event);
    void on(const auto& /*event*/) {}
    void make_room_for_one_more(const record::JobRow& job);
    [[nodiscard]] bool last_fold_is_over(TrialId id) const;
    void note(TrialId id, const TrialReader::Update& update);
    void record_reading(TrialId id, const LearningCurve::Reading& reading);
    void tell_of_silence(const std::string& trial);
    void on_job_ended(const record::JobRow& job, bool is_left_for_next_leg);

    void advance(Time now);
    void act(Study::Move move);
    void resume(TrialId id);
    void halt_what_should_not_run();

    /// With no reason, the user has cancelled the study.
    void end(std::optional<Ending> reason);
    void record_trial(TrialId id);
    void write_best_job(TrialId best);
    [[nodiscard]] std::string result_of(TrialId id) const;

    StudySpec spec_;
    const JobTable* jobs_;
    record::RunFolder folder_;
    std::launch searches_;
    Study study_;
    Searcher searcher_;
    TrialCosts costs_;
    std::size_t least_capacity_;  ///< How many trials run at once with no slot shared.
    std::size_t capacity_ = least_capacity_;
    std::size_t attempts_running_ = 0;

    IdVector<TrialId, JobId> job_of_;
    std::map<JobId, TrialId> trial_of_;
    std::map<TrialId, ActiveTrial> active_;
    std::vector<TrialId> revivals_;  ///< The trials that were wanted again while being halted.

    ReportingHabits habits_;
    FoundMetrics found_;
    bool has_found_metric_ = false;

    /// The least progress within a fold at which a trial has taken up a checkpoint.
    double earliest_checkpoint_ = unlimited;

    /// The id of the next trial's job, and the number in its name. A study has no other jobs.
    std::size_t jobs_made_ = 0;

    /// Trials of a record that has no fingerprints, so that their settings cannot be checked.
    std::set<TrialId> unverified_;
    record::HeldFolder held_folder_;  ///< Opened with the leg.
    Commands commands_;
    bool has_changed_ = true;  ///< Whether the study may have a new move to make.
    bool is_stopping_ = false;
    bool is_over_ = false;
    Time settle_at_ = 0;
    Time record_at_ = 0;
    std::future<Suggestion> search_;  ///< Declared last, as its thread uses the searcher.
};

}  // namespace berth::runtime
