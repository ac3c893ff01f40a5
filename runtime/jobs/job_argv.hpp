// From a job's setup, wrapper and command to one argument list. Each part hands over to the next by
// exec, so that signals and exit codes are still the command's own.
#pragma once

#include <string>
#include <vector>

#include "runtime/jobs/job_spec.hpp"

namespace berth::runtime {

using Argv = std::vector<std::string>;

/// `built_ins` is the program that is run if the job is a workload.
[[nodiscard]] Argv command_argv(const JobTemplate& job_template, const std::string& built_ins,
                                const PlaceholderValues& value_of);

[[nodiscard]] Argv with_setup_and_wrapper(const JobTemplate& job_template, Argv command,
                                          const PlaceholderValues& value_of);

}  // namespace berth::runtime
