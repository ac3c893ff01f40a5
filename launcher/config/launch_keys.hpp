// The keys that say how a job's processes are started and stopped.
#pragma once

#include "launcher/config/job_section.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::launcher {

/// ranks, gpus_per_rank, cpus, launch, keep_env, stop_signal, stop_group, stall_timeout and
/// nccl_profiler. The template has its command already, which is refused if it is a launcher that
/// would misbehave so.
void read_launch_keys(const JobSection& job, runtime::JobTemplate& job_template);

}  // namespace berth::launcher
