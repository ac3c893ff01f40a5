#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "launcher/commands/command_line.hpp"
#include "launcher/config/job_file.hpp"
#include "policies/accounting/budget.hpp"
#include "policies/scheduling/policy.hpp"
#include "runtime/engine/budget_guard.hpp"
#include "runtime/engine/resume.hpp"
#include "runtime/engine/submission.hpp"

namespace berth::launcher {

struct RunOptions {
    std::filesystem::path job_file;
    std::optional<OneCommand> command;  ///< In place of a job file.
    std::filesystem::path out;
    bool is_dry_run = false;
    runtime::ResumeOptions resume;
    std::optional<Time> time_limit;
    std::optional<Seconds> heartbeat_timeout;
    runtime::BudgetSpec budget;
    CommandLine
        site_options;  ///< Not read yet, as they name files that only the coordinator needs.
    std::optional<std::string> profile;
    std::optional<int> slots_per_node;
    bool may_use_cache = true;
    std::optional<std::string> topology;
    std::vector<std::string> history;
    Policy policy;
    Format format = Format::text;
    std::optional<runtime::KeepOpen> keep_open;  ///< Then there may be no file and no command.
};

[[nodiscard]] RunOptions parse_run_options(const Arguments& arguments);

/// For a command that takes `-- COMMAND`: its own options and then those that stand for job keys.
[[nodiscard]] std::vector<Option> with_job_options(std::vector<Option> options);
[[nodiscard]] OneCommand one_command_in(const CommandLine& line, Arguments argv);
void require_no_job_options(const CommandLine& line);

/// For another command that runs jobs: its own options and then run's, and what those say.
[[nodiscard]] std::vector<Option> with_run_options(std::vector<Option> options);
[[nodiscard]] RunOptions run_options_in(const CommandLine& line,
                                        const std::filesystem::path& job_file,
                                        std::optional<OneCommand> command);

/// A line for one who ran a single command, and may be waiting for it to print.
[[nodiscard]] std::string where_output_goes(const RunOptions& options, int attempt);

}  // namespace berth::launcher
