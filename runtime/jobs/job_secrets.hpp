// What of one job must stay out of the record, beyond what any reader of its text could find.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/jobs/job_spec.hpp"

namespace berth::runtime {

/// The job's parameter values, with an alias for each that is a secret, by its parameter's name, by
/// its looks or by where the job puts it.
[[nodiscard]] std::vector<std::string> public_values(const JobSpec& job);

/// As JobSpec::point, but of other values.
[[nodiscard]] std::string point_with(const JobSpec& job, const std::vector<std::string>& values);

/// The name of a sweep's member with its secrets in it, under which an earlier release recorded it.
[[nodiscard]] std::string unmasked_name(const JobSpec& job);

/// The job's command without its secrets. The sweep's values are filled in, and other placeholders
/// are not.
[[nodiscard]] std::string masked_command(const JobSpec& job);

/// Whether the job has a secret in its commands, its values or its `env`, apart from the variables
/// that berth puts there.
[[nodiscard]] bool has_secrets(const JobSpec& job);

/// The job's output, which may start in the middle of a word, without the job's `env` values, its
/// secret arguments, and the secrets of berth's own environment.
[[nodiscard]] std::string masked_output(const JobSpec& job, std::string_view output);

}  // namespace berth::runtime
