#pragma once

#include <functional>
#include <map>
#include <vector>

#include "policies/scheduling/scheduler.hpp"
#include "runtime/engine/attempt.hpp"
#include "runtime/engine/job_log.hpp"
#include "runtime/engine/observer.hpp"
#include "runtime/engine/step_log.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace berth::runtime {

/// The dispatch loop: news from the crew goes into the scheduler, whose actions go out to the crew
/// and into the record.
class Dispatcher {
public:
    /// The folder must be absolute. `jobs` may grow, and each addition is then submitted.
    /// The source may be null.
    Dispatcher(WorkerPool& workers, RunLog& recorder, Observer& observer, JobSource* source,
               const SpeedModel& model, Policy policy, const JobList& jobs, RunSetting setting);

    /// One request for each job of the list that has none yet.
    void submit(std::vector<JobRequest> requests);

    /// False if the job has ended already. A reason is a word, a colon and the details.
    bool cancel(JobId job, std::string reason = {});

    /// Queues again a job that has ended, and that none waits for.
    void revive(JobId job);

    /// Asks the running jobs to end, and starts no more.
    void stop(const std::string& reason, Seconds longest_grace = never);

    /// Writes the running jobs' rows as they are to stand if the run is killed now.
    void record_as_interrupted();

    /// When such a job would be asked to stop for the time limit.
    [[nodiscard]] Time drains_at(const JobRequest& request) const {
        return scheduler_.policy().cutoff_for(request.grace);
    }

    /// Work is being left undone for the time limit's sake.
    void note_time_limit();

    /// Returns when no job is left that can run. Between turns it calls `attend`, several times a
    /// second, from which the functions above may be called.
    void run(const std::function<void()>& attend);

    [[nodiscard]] const IdVector<JobId, JobState>& states() const { return log_.states(); }

    /// Why some jobs were left unfinished, if any were.
    [[nodiscard]] const std::string& stop_reason() const { return stop_reason_; }
    [[nodiscard]] JobSource* source() const { return source_; }
    [[nodiscard]] bool is_stopping() const { return is_stopping_; }

private:
    void tell(auto event, const auto&... details) {
        (observer_->*event)(details...);
        if (source_ != nullptr) (source_->*event)(details...);
    }

    void step();
    void look_for_stalls();

    void on(const Reported& event);
    void on(const GpuUsed& event);

    void on(const RankEnded& event);
    void on(const RankStalled& event);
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

    [[nodiscard]] std::string take_reason_to_cancel(JobId job);
    void set_aside(const Slots& slots, const std::string& reason);
    void lose_rank(SlotId slot, const std::string& reason);

    WorkerPool* workers_;
    RunLog* recorder_;
    Observer* observer_;
    JobSource* source_;
    const SpeedModel* model_;
    const JobList* jobs_;
    RunSetting setting_;

    Scheduler scheduler_;
    JobLog log_;
    StepLog steps_;
    std::vector<Event> events_;
    std::map<JobId, Attempt> attempts_;
    std::map<JobId, std::string> reasons_to_cancel_;
    IdVector<SlotId, std::optional<record::RankId>>
        tenants_;  ///< Of the slots that have a process.
    Time now_ = 0;
    Time wake_at_ = never;
    Time attend_at_ = 0;
    bool is_stopping_ = false;
    std::string stop_reason_;
};

}  // namespace berth::runtime
