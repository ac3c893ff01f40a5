#pragma once

#include "launcher/config/job_section.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::launcher {

/// Reads `metrics`, which says what is taken from the job's output.
void read_metrics_key(const JobSection& job, runtime::JobTemplate& job_template);

}  // namespace berth::launcher
