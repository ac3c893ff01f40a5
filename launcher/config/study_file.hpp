// Reads a study file, and checks all of it that can be checked without knowing the hardware.
#pragma once

#include "launcher/config/job_file.hpp"
#include "policies/tuning/study.hpp"

namespace berth::launcher {

struct StudyFile {
    JobFile jobs;  ///< One open entry, of which the trials will be the members.
    Space space;
    StudyRules rules;
    record::StudyRow row;
    bool has_a_limit = false;  ///< A budget or a number of trials.
    std::optional<std::string> progress_key;
    std::optional<std::size_t> most_at_once;
    std::string job_table;  ///< As TOML that runs from any folder, with only a sweep to be added.
};

/// Throws InputError.
[[nodiscard]] StudyFile read_study_file(const std::filesystem::path& path);

}  // namespace berth::launcher
