// Reads a study file, and checks all of it that can be checked without knowing the hardware.
#pragma once

#include "launcher/config/job_file.hpp"
#include "runtime/engine/tuning/study_spec.hpp"

namespace berth::launcher {

struct StudyFile {
    JobFile jobs;  ///< Has one open template, which is the trial's.
    runtime::StudySpec study;
    bool has_a_limit = false;  ///< A budget or a number of trials.
};

/// Throws InputError.
[[nodiscard]] StudyFile read_study_file(const std::filesystem::path& path);

}  // namespace berth::launcher
