#pragma once

#include <string>
#include <vector>

#include "runtime/jobs/job_table.hpp"

namespace berth::runtime {

/// The jobs to revive so that the failed and cancelled ones among `asked` run again: those, and the
/// jobs that were skipped only for their sake, each after all that it waits for; and then the jobs
/// whose results these make stale. Throws InputError if there are none, or one cannot run.
[[nodiscard]] std::vector<JobId> jobs_to_revive(const JobTable& jobs,
                                                const std::vector<JobId>& asked);

}  // namespace berth::runtime
