// The keys that say what a job runs: command, workload, args, setup, wrapper, env and cwd.
#pragma once

#include <vector>

#include "launcher/config/job_references.hpp"
#include "launcher/config/job_section.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::launcher {

struct ParsedTemplate {
    runtime::JobTemplate job_template;
    std::vector<JobReference> references;
};

/// With `verbatim`, the job's command is those words, in which nothing is a placeholder.
[[nodiscard]] ParsedTemplate read_job_template(const JobSection& job,
                                               const std::vector<std::string>& parameters,
                                               const std::filesystem::path& base,
                                               const std::vector<std::string>& verbatim = {});

/// The names that stand in braces in those keys, and in after and after_any.
[[nodiscard]] std::vector<std::string> placeholders_in(const JobSection& job);

}  // namespace berth::launcher
