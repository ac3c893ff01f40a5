#pragma once

#include <set>
#include <span>

#include "policies/cluster/scores.hpp"
#include "runtime/jobs/job_list.hpp"
#include "runtime/workers/run_log.hpp"

namespace berth::runtime {

/// Each job's request and state, and its rows in the record.
class JobLog {
public:
    /// All three must outlive it.
    JobLog(RunLog& recorder, const JobList& jobs, const Scores& scores)
        : recorder_(&recorder), jobs_(&jobs), scores_(&scores) {}

    /// Records the list's next jobs as queued, but for those that ended in an earlier leg. Returns
    /// how many are queued.
    std::size_t add(std::span<const JobRequest> requests, Time now);

    record::JobRow enter(JobId job, JobState state, std::string note = {});

    /// For the end of a leg: a job that was preempted, or was to be retried, is no longer just
    /// queued.
    void interrupt_those_between_attempts();

    /// Returns the kind's first job.
    JobId reclassify(KindId kind, ClassId job_class);

    [[nodiscard]] record::JobRow row_of(JobId job) const;
    [[nodiscard]] const JobRequest& request_of(JobId job) const { return requests_[job]; }
    [[nodiscard]] Time submission_of(JobId job) const { return submitted_[job]; }
    [[nodiscard]] const IdVector<JobId, JobState>& states() const { return states_; }

private:
    RunLog* recorder_;
    const JobList* jobs_;
    const Scores* scores_;
    IdVector<JobId, JobRequest> requests_;
    IdVector<JobId, Time> submitted_;
    IdVector<JobId, JobState> states_;
    std::set<JobId> between_attempts_;
};

}  // namespace berth::runtime
