// Checks a job file against the hardware that the run holds.
#pragma once

#include <string>
#include <vector>

#include "launcher/input/job_file.hpp"

namespace berth {

/// Each job's request, for the scheduler. Adds the pools that they need to `cluster`. A class's id
/// is its place in `classes`. Throws InputError for a job that could never start.
[[nodiscard]] std::vector<JobRequest> fit_jobs(const JobFile& file,
                                               const std::vector<std::string>& classes,
                                               Cluster& cluster);

}  // namespace berth
