// The keys that say what a job runs: command, workload, args, setup, wrapper, env and cwd.
#pragma once

#include <vector>

#include "launcher/config/job_section.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::launcher {

/// A job's name as another job gave it. It can be looked up only when the whole file is read.
struct JobReference {
    std::string name;
    Where where;
};

struct ParsedTemplate {
    runtime::JobTemplate job_template;
    std::vector<JobReference> folders;  ///< From {dir:NAME}.
};

/// With `verbatim`, the job's command is those words, in which nothing is a placeholder.
[[nodiscard]] ParsedTemplate read_job_template(const JobSection& job,
                                               const std::vector<std::string>& parameters,
                                               const std::filesystem::path& base,
                                               const std::vector<std::string>& verbatim = {});

/// The names that stand in braces in those keys.
[[nodiscard]] std::vector<std::string> placeholders_in(const JobSection& job);

}  // namespace berth::launcher
