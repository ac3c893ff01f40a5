#pragma once

#include "launcher/config/job_section.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::launcher {

/// Refuses a job whose command or wrapper is a launcher that would start other ranks than the job
/// has, leave its slots or lose its checkpoint. Otherwise fills in what the template says of
/// launchers.
void fit_launchers(const JobSection& job, runtime::JobTemplate& job_template);

}  // namespace berth::launcher
