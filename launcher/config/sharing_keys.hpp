// The keys by which a job may have neighbours on a slot: gpus_per_rank, share and mps.
#pragma once

#include "launcher/config/job_section.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::launcher {

/// A whole number of GPUs, or a fraction of one.
void read_gpus_per_rank(const JobSection& job, runtime::JobTemplate& job_template);

/// Requires the job's size to have been read. Its own `share` wins over a default fraction.
void read_sharing_keys(const JobSection& job, runtime::JobTemplate& job_template);

}  // namespace berth::launcher
