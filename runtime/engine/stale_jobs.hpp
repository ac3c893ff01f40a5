// Which results are out of date, because a job that they came after runs again.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/jobs/job_table.hpp"

namespace berth::runtime {

/// The jobs that have succeeded, and must run again for the sake of `to_run`, or for each other's.
/// Each comes after one that made it stale. A job in `after_any` counts only if it `has_news`: one
/// that is to be skipped once more leaves a summary as it was.
[[nodiscard]] std::vector<JobId> stale_jobs(const JobTable& jobs, const std::vector<JobId>& to_run,
                                            const std::function<bool(JobId)>& has_news);

/// A job that is running, and that came after one of `earlier`.
[[nodiscard]] std::optional<JobId> running_after(const JobTable& jobs,
                                                 const std::vector<JobId>& earlier);

/// For each job, whether it is queued but bound to be skipped, as one before it has come to
/// nothing.
[[nodiscard]] IdVector<JobId, bool> doomed_jobs(const JobTable& jobs);

}  // namespace berth::runtime
