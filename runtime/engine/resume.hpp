// What a resumed run makes of the jobs that its record has. docs/resuming.md gives the rules.
#pragma once

#include <optional>

#include "record/folder/run_folder.hpp"
#include "runtime/engine/run_event.hpp"
#include "runtime/jobs/job_table.hpp"

namespace berth::runtime {

struct ResumeOptions {
    bool resumes = false;
    bool retries_failed = false;
    bool reruns_changed = false;
};

/// An earlier release put secrets in the names of a sweep's members. Such a member keeps its name
/// and its folder, or it would be run again.
[[nodiscard]] JobSpec with_earlier_name(JobSpec job, const JobTable& jobs);

/// Whether the job would now run otherwise than it did. Requires `JobTable::identify`.
[[nodiscard]] bool has_changed(const record::JobRow& earlier, const JobTable& jobs);

/// Gives each job that is over the state in which it ended, and leaves the others queued. A job is
/// not over while anything that it comes after is still to run. Returns what the user should know.
[[nodiscard]] std::vector<Notice> settle_earlier_jobs(JobTable& jobs, const record::RunState& past,
                                                      const ResumeOptions& options);

/// The revisions that end the unfinished jobs that this leg was not given.
[[nodiscard]] std::vector<record::JobRow> rows_of_jobs_taken_out(const JobTable& jobs,
                                                                 const record::RunState& past);

/// The last attempts of the jobs that run again although those attempts succeeded.
struct Superseded {
    std::string job_folder;
    int attempt = 0;
};
[[nodiscard]] std::vector<Superseded> superseded_attempts(const JobTable& jobs,
                                                          const record::RunState& past);

/// Moves their folders to jobs/.superseded/, so that a job neither goes on from its old checkpoint
/// nor leaves old results among the new.
void move_aside(const std::vector<Superseded>& attempts, const record::RunFolder& folder);

/// Throws InputError if jobs that were on GPUs would go on with CPUs, and nobody has asked for
/// that.
void require_gpus_again(const JobTable& jobs, const record::RunState& past, const Cluster& cluster);

}  // namespace berth::runtime
