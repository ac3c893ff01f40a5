#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "policies/scheduling/scheduler.hpp"
#include "runtime/engine/attempt.hpp"
#include "runtime/engine/code_log.hpp"
#include "runtime/engine/controller.hpp"
#include "runtime/engine/job_log.hpp"
#include "runtime/engine/step_log.hpp"
#include "runtime/engine/tenants.hpp"
#include "runtime/jobs/job_folders.hpp"
#include "runtime/workers/allocation.hpp"

namespace berth::runtime {

/// Stands between the scheduler and the world. What happens to tasks becomes the scheduler's
/// events, and its actions become tasks, rows of the record, and events of the run.
class Dispatcher {
public:
    /// All that is referred to must outlive it. The setting's folder is absolute.
    Dispatcher(Allocation& allocation, RunLog& log, CodeLog& code, JobTable& jobs,
               const SpeedModel& model, Policy policy, RunSetting setting,
               const std::vector<record::MetricNameRow>& earlier_metrics);

    /// The requests are those of the table's last jobs.
    void submit(std::vector<JobRequest> requests);
    void cancel(const Cancel& command);
    void revive(const Revive& command);
    void open_service(const OpenService& command);
    void note_all_cancelled() { is_all_cancelled_ = true; }

    /// Asks the running jobs to end, and starts no more.
    void stop(const Stop& stop, Seconds longest_grace = never);

    /// Waits for the workers until something happens, or the scheduler or `until` is due.
    void poll(Time until);

    /// Lets the scheduler decide, if it has cause to, and carries out its actions.
    void decide();

    /// Looks for jobs that have stalled, and records why others wait. Call it several times a
    /// second.
    void tick();

    /// Writes the running jobs' rows as they are to stand if the run is killed now.
    void record_as_interrupted();

    /// Call it once, when the dispatcher is idle and no more jobs will come.
    void finish() { job_log_.interrupt_those_between_attempts(); }

    [[nodiscard]] std::vector<RunEvent> take_events() { return std::exchange(run_events_, {}); }

    /// Whether there are events that the scheduler or the controllers have not seen.
    [[nodiscard]] bool has_events() const { return !events_.empty() || !run_events_.empty(); }
    [[nodiscard]] bool is_idle() const { return scheduler_.is_idle(); }
    [[nodiscard]] bool is_stopping() const { return is_stopping_; }

    /// Why some jobs are left unfinished, if any are.
    [[nodiscard]] const Stop& stop_reason() const { return stop_; }

private:
    void set_results_aside(const Job& job);

    void on(Reported& event);
    void on(const GpuUsed& event);
    void on(const TaskUsed& event);
    void on(const TaskEnded& event);
    void on(const TaskStalled& event);
    void on(const SlotsOut& event);
    void on(const Signalled& event);
    void act(const StartAttempt& action);
    void act(const StopAttempt& action);
    void act(const AttemptEnded& action);
    void act(const JobEnded& action);
    void act(const JobWaits& action);
    void act(const SlotSetAside& action);
    void act(const WakeAt& action);
    void act(const Rescored& action);
    void act(const Classified& action);
    void act(const SpeedLearnt& action);

    [[nodiscard]] AttemptPlan move_in(const StartAttempt& action);
    void signal(Attempt& attempt, Time now);
    void forget_work_of(const record::AttemptRow& attempt);
    void end_rank(const record::RankId& rank, const ProcessExit& exit);
    void set_aside(const Slots& slots, const std::string& reason);
    void leave_work_undone(const Stop& stop);
    void warn_if_unsaved(const Attempt& attempt);
    [[nodiscard]] std::optional<Cancel> take_cancellation(JobId job);
    [[nodiscard]] bool is_left_for_next_leg(const record::JobRow& job) const;

    Allocation* allocation_;
    RunLog* log_;
    CodeLog* code_;
    JobTable* jobs_;
    const SpeedModel* model_;
    RunSetting setting_;
    Scheduler scheduler_;
    JobLog job_log_;
    StepLog step_log_;
    JobFolders job_folders_;

    std::vector<Event> events_;
    std::vector<RunEvent> run_events_;
    std::map<JobId, Attempt> attempts_;
    std::unordered_map<TaskId, StepLog::Reporter> tasks_;
    Tenants tenants_;
    std::set<JobId> crowded_out_;  ///< These run alone for the rest of the leg.
    std::map<JobId, Cancel>
        cancellations_;  ///< The cancellations under way that a controller gave a reason for.
    std::set<JobId> revived_at_once_;  ///< Revived before the leg's first decision.
    bool has_decided_ = false;
    std::size_t recorded_pools_ = 0;
    Time now_ = 0;
    Time wake_at_ = never;
    Time record_waits_at_ = 0;
    bool is_stopping_ = false;
    bool is_all_cancelled_ = false;
    Stop stop_;
};

}  // namespace berth::runtime
