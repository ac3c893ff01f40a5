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
#include "runtime/engine/tuning/study_spec.hpp"
#include "runtime/engine/tuning/trial_costs.hpp"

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
        std::optional<std::int32_t> reporting_rank;  ///< The rank whose reports count.
        std::optional<double> progress;              ///< The progress that the trial last reported.
        double recorded_progress = 0;                ///< At the last point of the record's curve.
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
    void on_line(TrialId id, const ReportLine& line);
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
    std::size_t capacity_;

    IdVector<TrialId, JobId> job_of_;
    std::map<JobId, TrialId> trial_of_;
    std::map<TrialId, ActiveTrial> active_;
    std::vector<TrialId> revivals_;  ///< The trials that were wanted again while being halted.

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
