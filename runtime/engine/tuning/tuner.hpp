#pragma once

#include <future>
#include <map>

#include "policies/tuning/searcher.hpp"
#include "record/folder/held_folder.hpp"
#include "runtime/engine/controller.hpp"
#include "runtime/engine/tuning/study_spec.hpp"
#include "runtime/engine/tuning/trial_costs.hpp"

namespace berth::runtime {

/// Runs a study: it gives the run a job for each trial, and halts those that the study gives up.
class Tuner final : public Controller {
public:
    /// Takes up the trials of the run's earlier legs. Throws InputError.
    Tuner(StudySpec spec, const ControllerContext& context);

    [[nodiscard]] std::vector<record::Row> opening_rows() override { return {spec_.row}; }
    void on_row(const record::Row& row) override { costs_.add(row); }
    [[nodiscard]] Commands step(Time now, std::span<const RunEvent> events) override;

private:
    /// A trial whose job has not ended.
    struct Underway {
        std::optional<std::int32_t> speaker;  ///< The rank whose reports count.
        std::optional<double> progress;       ///< As the trial last reported it.
        double recorded_progress = 0;
        bool is_being_halted = false;
    };

    void recall(const ControllerContext& context);
    void restore(TrialId id, const record::TrialHistory& trial, JobState job);
    void plan_first_trials(JobTable& jobs);
    [[nodiscard]] JobSpec job_for(const Point& point) const;
    TrialId add_trial(const Point& point, JobId job);

    void on(const AttemptStarted& event);
    void on(const RankReported& event);
    void on(const AttemptFinished& event);
    void on(const JobDropped& event);
    void on(const Stopping& /*event*/) { is_stopping_ = true; }
    void on(const AllCancelled& /*event*/) { end(std::nullopt); }
    void on(const LegEnded& event);
    void on(const auto& /*event*/) {}
    void on_line(TrialId id, const ReportLine& line);
    void on_job_ended(const record::JobRow& job, bool is_left_for_next_leg);

    void advance(Time now);
    void act(Study::Move move);
    void take_up(TrialId id);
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
    std::map<TrialId, Underway> underway_;
    std::vector<TrialId> revivals_;  ///< The trials that were wanted again while being halted.
    std::size_t jobs_made_ =
        0;  ///< Over all legs. The next job has this id, and this number in its name.
    std::optional<record::HeldFolder> held_folder_;  ///< From the first step on.
    Commands commands_;
    bool has_changed_ = true;  ///< Whether the study may have a new move to make.
    bool is_stopping_ = false;
    bool is_over_ = false;
    Time settle_at_ = 0;
    Time record_at_ = 0;
    std::future<Suggestion> search_;  ///< Last, as its thread uses the searcher.
};

}  // namespace berth::runtime
