#pragma once

#include <map>
#include <set>
#include <vector>

#include "policies/scheduling/scheduler.hpp"
#include "runtime/coordinator/crew.hpp"
#include "runtime/coordinator/pace_watch.hpp"
#include "runtime/coordinator/step_log.hpp"
#include "runtime/jobs/job_list.hpp"

namespace berth {

/// Is told what happens, to show it to someone.
class Observer {
public:
    virtual ~Observer() = default;
    virtual void attempt_started(const JobRow& job, const AttemptRow& attempt,
                                 const Slots& slots) = 0;
    virtual void rank_reported(const RankId& rank, const Reported& reported) = 0;
    virtual void attempt_ended(const JobRow& job, const AttemptRow& attempt) = 0;
    virtual void job_ended(const JobRow& job) = 0;
    virtual void slot_changed(const Rescored& change, std::string_view job_class) = 0;
    virtual void classified(std::string_view kind, std::string_view job_class,
                            ClassEvidence evidence) = 0;
    virtual void stopping() = 0;
};

/// The dispatch loop: news from the crew goes into the scheduler, whose actions go out to the crew
/// and into the record.
class Dispatcher {
public:
    /// Records the jobs as queued. `folder` must be absolute.
    Dispatcher(Crew& crew, Recorder& recorder, Observer& observer, const SpeedModel& model,
               Policy policy, const JobList& jobs, std::vector<JobRequest> requests,
               RunFolder folder);

    /// Returns, with each job's state, when all have ended or a signal has stopped the run.
    IdVector<JobId, JobState> run();

private:
    struct Attempt {
        AttemptRow row;
        Slots slots;
        PaceWatch paces;
        std::map<std::size_t, ProcessExit> failed_ranks;
    };

    void hear(const Reported& news);
    void hear(const GpuUsed& news);
    void hear(const GpuLost& /*news*/) {}
    void hear(const RankEnded& news);
    void hear(const Signalled& news);

    void act(const StartAttempt& action);
    void act(const StopAttempt& action);
    void act(const AttemptEnded& action);
    void act(const JobEnded& action);
    void act(const WakeAt& action);
    void act(const Rescored& action);
    void act(const Classified& action);

    void note_displacement(Attempt& attempt, bool was_moved);
    void blame(Attempt& attempt, std::size_t rank) const;
    [[nodiscard]] JobRow row_of(JobId job) const;
    JobRow enter_state(JobId job, JobState state, std::string note = {});

    Crew* crew_;
    Recorder* recorder_;
    Observer* observer_;
    const SpeedModel* model_;
    const JobList* jobs_;
    IdVector<JobId, JobRequest> requests_;
    RunFolder folder_;
    Scheduler scheduler_;
    StepLog steps_;
    std::vector<Event> events_;
    IdVector<JobId, JobState> states_;
    std::map<JobId, Attempt> attempts_;
    std::set<JobId> displaced_;  ///< And not yet started again.
    IdVector<SlotId, RankId> tenants_;
    Time now_ = 0;
    Time wake_at_ = never;
};

}  // namespace berth
