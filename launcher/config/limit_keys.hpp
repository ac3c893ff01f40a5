#pragma once

#include "launcher/config/job_section.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::launcher {

/// Reads `memory`, `ram` and `max_parallel`. `needs` already has its device.
void read_limit_keys(const JobSection& job, runtime::JobNeeds& needs);

}  // namespace berth::launcher
