#pragma once

#include <map>
#include <set>

#include "policies/cluster/scores.hpp"
#include "policies/scheduling/wait.hpp"
#include "runtime/engine/run_log.hpp"
#include "runtime/jobs/job_table.hpp"

namespace berth::runtime {

/// Changes jobs' states in the table, and writes each change to the record.
class JobLog {
public:
    /// All three must outlive it.
    JobLog(RunLog& log, JobTable& jobs, const Scores& scores)
        : log_(&log), jobs_(&jobs), scores_(&scores) {}

    /// Records the table's last jobs, which have these requests. Returns how many are queued.
    std::size_t add(std::span<const JobRequest> requests);

    record::JobRow enter(JobId job, JobState state, std::string note = {});

    /// For the end of a leg: a job that was preempted, or was to be retried, is no longer just
    /// queued.
    void interrupt_those_between_attempts();

    /// Records the reasons that have changed since the last call.
    void add_waits(const std::vector<Wait>& waits);

    [[nodiscard]] record::JobRow row_of(JobId id) const;

private:
    struct Texts {
        std::string command;
        std::string folder;
    };

    RunLog* log_;
    JobTable* jobs_;
    const Scores* scores_;
    std::set<JobId> between_attempts_;
    std::map<JobId, Wait> waits_;

    /// Masking a job's secrets is slow, so the texts of a running job are kept for its next row.
    std::map<JobId, Texts> running_;
};

}  // namespace berth::runtime
