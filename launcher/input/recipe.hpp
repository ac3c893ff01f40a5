// The keys that say what a job runs: command, workload, args, env and cwd.
#pragma once

#include <vector>

#include "launcher/input/job_table.hpp"
#include "runtime/jobs/job_list.hpp"

namespace berth {

/// A job's name as another job gave it. It can be looked up only when the whole file is read.
struct JobReference {
    std::string name;
    Where where;
};

struct ReadRecipe {
    Recipe recipe;
    std::vector<JobReference> folders;  ///< From {dir:NAME}.
};

[[nodiscard]] ReadRecipe read_recipe(const JobTable& job,
                                     const std::vector<std::string>& parameters, std::size_t ranks,
                                     const std::filesystem::path& base);

}  // namespace berth
