// What each job runs. What it needs from the scheduler is its JobRequest, which has the same id.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "policies/core/ids.hpp"
#include "runtime/jobs/placeholders.hpp"

namespace berth {

/// The placeholders that every job has, beside {dir:JOB} and its sweep's.
inline constexpr auto standard_placeholders =
    std::to_array<std::string_view>({"job_dir", "nodes", "ranks_per_node"});

/// A string for the shell, or the words of an argument list.
using CommandTemplate = std::variant<Template, std::vector<Template>>;

/// What the members of a sweep have in common.
struct Recipe {
    std::string name;
    std::optional<std::string> workload;  ///< A built-in, to which `command` gives the arguments.
    CommandTemplate command;
    std::map<std::string, Template> env;
    Template cwd;
    std::vector<std::string> parameters;
    std::filesystem::path base;  ///< Where relative paths start.
};

struct JobSpec {
    std::string name;
    std::shared_ptr<const Recipe> recipe;
    std::vector<std::string> values;  ///< One for each of the recipe's parameters.

    /// As in "lr=0.1,seed=2"; empty outside a sweep.
    [[nodiscard]] std::string point() const;

    /// Its part of a path. A sweep's members lie inside the sweep's.
    [[nodiscard]] std::string folder() const;

    /// For people to read: with the sweep's values in, and the other placeholders left standing.
    [[nodiscard]] std::string command_text() const;

    [[nodiscard]] std::optional<std::string> value_of(std::string_view parameter) const;
};

struct JobList {
    IdVector<JobId, JobSpec> jobs;
    std::map<std::string, IdRange<JobId>, std::less<>> by_name;  ///< Of jobs and of sweeps.

    /// The folder of a job or a sweep, which must exist.
    [[nodiscard]] std::string folder_of(std::string_view name) const;
};

}  // namespace berth
