#pragma once

#include <string>

#include "runtime/jobs/job_spec.hpp"

namespace berth::runtime {

/// A hash of all that decides what the template's jobs compute. It leaves out secrets, which may be
/// rotated, the folder of the job file, which may be moved, and what only the scheduler heeds.
[[nodiscard]] std::string fingerprint_of(const JobTemplate& job, std::uint64_t hash_of_inputs);

}  // namespace berth::runtime
