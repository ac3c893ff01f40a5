#include "launcher/commands/run_options.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/input/quantities.hpp"
#include "base/text.hpp"
#include "launcher/commands/shared_options.hpp"
#include "launcher/commands/site_options.hpp"
#include "launcher/config/time_limit.hpp"
#include "launcher/config/toml_file.hpp"
#include "record/folder/run_folder.hpp"
#include "record/secrets/secrets.hpp"
#include "runtime/jobs/shell_command.hpp"
#include "runtime/transport/launcher.hpp"

namespace berth::launcher {
namespace {

/// Each stands for the job key of the same name, for a command that has no job file.
constexpr std::array job_options{
    Option{"name", "NAME", "for -- COMMAND: the job's name (default: its program's)"},
    Option{"ranks", "N", "for -- COMMAND: how many ranks it has (default: 1)"},
    Option{"gpus-per-rank", "N",
           "for -- COMMAND: how many GPUs each has, or a fraction of one (default: 1)"},
    Option{"memory", "SIZE", "for -- COMMAND: how much of a GPU's memory each needs, such as 8GB"},
    Option{"share", nullptr, "for -- COMMAND: it may run beside other such jobs, where that pays"},
    Option{"cpus", "N", "for -- COMMAND: how many cores each has (default: its slots')"},
    Option{"ram", "SIZE", "for -- COMMAND: how much host memory each needs, such as 16GB"},
    Option{"launch", "HOW", "for -- COMMAND: per-rank (the default), per-node or once"},
    Option{"device", "KIND", "for -- COMMAND: cpu, gpu, or words of a GPU's name"},
    Option{"setup", "LINES", "for -- COMMAND: shell lines that run first"},
    Option{"wrapper", "PREFIX", "for -- COMMAND: a program to run it under"},
    Option{"retries", "N", "for -- COMMAND: further attempts after a failure"},
    Option{"timeout", "DURATION", "for -- COMMAND: the longest that an attempt may take"},
    Option{"grace", "DURATION", "for -- COMMAND: how long it has to stop (default: 30s)"},
    Option{"nccl-profiler", nullptr,
           "for -- COMMAND: time its collectives with berth's NCCL plugin"},
    Option{"checkpoints", nullptr, "for -- COMMAND: it saves when stopped, and can carry on"},
};

constexpr std::array keep_open_options{
    Option{"keep-open", nullptr,
           "go on with an empty queue, for berth submit, until cancelled, drained or out of time; "
           "FILE may then be left out"},
    Option{"spare-cores", "N",
           "with that: the cores that a node with GPUs sets aside for CPU jobs (default: 1)"},
    Option{"append", nullptr,
           "with that: add to the run in --out, if there is one, and run none of its jobs"},
};

Syntax run_syntax() {
    Syntax syntax{
        "run", "FILE",
        "Runs the jobs of a TOML job file on the slots of this allocation: its GPUs, or else "
        "shares of\n"
        "its cores. Start it with mpirun or srun, or alone for one machine.\n\n"
        "With no job file, berth run [options] -- COMMAND runs one command, with its arguments as\n"
        "they are.",
        with_job_options(with_run_options({})), "mpirun berth run jobs.toml --out exp1"};
    syntax.options.insert(syntax.options.end(), keep_open_options.begin(), keep_open_options.end());
    return syntax;
}

std::string value_in_toml(const CommandLine& line, const Option& option) {
    if (option.value == nullptr) return "true";
    if (std::string_view(option.value) != "N") {
        return toml_string(line.text(option.name).value_or(""));
    }
    if (const std::string typed = line.text(option.name).value_or("");
        std::string_view(option.name) == "gpus-per-rank" && !to_integer(typed)) {
        const std::optional<double> fraction = to_double(typed);
        if (!fraction) line.reject("--gpus-per-rank takes a whole number, or a fraction like 0.25");
        return *fraction == 0 ? "0.0" : fmt::to_string(*fraction);
    }
    constexpr int most = 1'000'000;
    return std::to_string(line.whole_number(option.name, 0, most).value_or(0));
}

std::optional<runtime::KeepOpen> keep_open_in(const CommandLine& line) {
    if (!line.has("keep-open")) {
        for (const char* option : {"spare-cores", "append"}) {
            if (line.has(option)) line.reject(fmt::format("--{} goes with --keep-open", option));
        }
        return std::nullopt;
    }
    if (line.has("append") && (!line.has("out") || !line.operands().empty())) {
        line.reject("--append takes the run's folder as --out, and no job file");
    }
    constexpr int most_cores = 100'000;
    runtime::KeepOpen keep_open{.appends = line.has("append")};
    if (const auto cores = line.whole_number("spare-cores", 0, most_cores)) {
        keep_open.spare_cores = static_cast<std::size_t>(*cores);
    }
    return keep_open;
}

std::filesystem::path job_file_in(const CommandLine& line) {
    const bool needs_none = line.operands().empty() && line.has("keep-open");
    if (line.operands().size() != 1 && !needs_none) {
        line.reject("name one job file, or give a command after --");
    }
    require_no_job_options(line);
    return needs_none ? "" : line.operands().front();
}

std::filesystem::path default_out(const std::string& stem) {
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    std::array<char, 32> stamp{};
    std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    const std::string name = fmt::format("runs/{}-{}", stem, stamp.data());
    std::string unused = name;
    std::error_code unreadable;
    for (int copy = 2; std::filesystem::exists(unused, unreadable); ++copy) {
        unused = fmt::format("{}-{}", name, copy);
    }
    return unused;
}

runtime::BudgetSpec budget_in(const CommandLine& line) {
    runtime::BudgetSpec budget;
    for (const std::string& text : line.every_text("budget")) {
        if (lower_case(text) == "none") {
            budget.lifts_all = true;
            continue;
        }
        const auto allowance = parse_allowance(text);
        if (!allowance) {
            line.reject(fmt::format(
                "--budget is {}, but must be an amount above 0 with its unit, such as 5kWh, 20usd, "
                "300cloud-usd or 2kg, or none",
                in_quotes(text)));
        }
        budget.from_options.push_back(*allowance);
    }
    return budget;
}

std::optional<Time> time_limit_in(const CommandLine& line) {
    const Time now = Clock().now();
    std::optional<Time> given = line.duration("time-limit", 1);
    if (given) *given += now;
    // One question is enough for the batch system.
    const Environment environment = current_environment();
    if (runtime::launched_rank(environment).value_or(0) != 0) return given;
    return time_limit_of(given, environment, now);
}

}  // namespace

std::vector<Option> with_run_options(std::vector<Option> options) {
    static const std::string placements = choices_help(names_of(PlacementPolicy{}));
    const std::vector<Option> shared = with_site_options(
        {{"out", "DIR", "where the record and the logs go (default: runs/FILE-DATE-TIME)"},
         {"resume", nullptr, "go on with the run in --out, if there is one"},
         {"retry-failed", nullptr, "the same, and run its failed and cancelled jobs again"},
         {"rerun-changed", nullptr,
          "resume, and run again the ended jobs whose command or settings have changed"},
         {"time-limit", "DURATION",
          "stop resumably before that much time has passed (default, and at most: what Slurm has "
          "left)"},
         {"heartbeat-timeout", "DURATION",
          "give a worker up when it has been silent for that long (default 60s)"},
         {"budget", "AMOUNT",
          "stop resumably once the run has used 5kWh, 20usd of electricity, 300cloud-usd of "
          "rent or 2kg of CO2e; may be given for each. A resumed run keeps its budget, unless this "
          "is none"},
         {"dry-run", nullptr, "show where each job would start and why, and start none"},
         {"profile", "FILE|none",
          "take the slots' scores from a CSV file, or take them as equal, instead of probing"},
         {"no-cache", nullptr, "probe even the GPUs that were measured in the last day"},
         {"placement", "P", placements.c_str()},
         {"order", "O", "makespan (the default), gittins, shortest, backfill, fifo, las or srtf"},
         {"locality-penalty", "L",
          "how many times longer a job takes if it spans nodes (default: measured for each "
          "job, "
          "and 1.7 until then)"},
         {"restart-cost", "DURATION",
          "what a job that checkpoints loses by being moved or preempted (default: measured "
          "for "
          "each job)"},
         slots_option,
         topology_option,
         history_option,
         bins_option,
         seed_option,
         format_option});
    options.insert(options.end(), shared.begin(), shared.end());
    return options;
}

std::vector<Option> with_job_options(std::vector<Option> options) {
    options.insert(options.end(), job_options.begin(), job_options.end());
    return options;
}

OneCommand one_command_in(const CommandLine& line, Arguments argv) {
    if (argv.empty() || trim(argv.front()).empty()) line.reject("give a command after --");
    // The program names the job and the run's folder.
    if (!record::secrets_in(argv.front()).empty()) {
        throw UsageError(
            "the command starts with a secret, where its program should be; export the variable "
            "before berth, and give each argument as a word of its own");
    }
    const std::string program =
        on_one_line(std::filesystem::path(argv.front()).filename().string());
    OneCommand command{line.text("name").value_or(program.empty() ? "command" : program),
                       std::move(argv)};
    for (const Option& option : job_options) {
        std::string key = option.name;
        if (key == "name" || !line.has(key)) continue;
        std::ranges::replace(key, '-', '_');
        command.keys += fmt::format("{} = {}\n", key, value_in_toml(line, option));
    }
    return command;
}

void require_no_job_options(const CommandLine& line) {
    for (const Option& option : job_options) {
        if (line.has(option.name)) {
            line.reject(
                fmt::format("--{} is for a command given after --; with a job file, set it there",
                            option.name));
        }
    }
}

RunOptions parse_run_options(const Arguments& arguments) {
    const auto dashes = std::ranges::find(arguments, "--");
    const CommandLine line(run_syntax(), {arguments.begin(), dashes});
    std::optional<OneCommand> command;
    if (dashes != arguments.end()) {
        if (!line.operands().empty()) {
            line.reject("name a job file or give a command after --, but not both");
        }
        command = one_command_in(line, {dashes + 1, arguments.end()});
    }
    const std::filesystem::path job_file = command ? "" : job_file_in(line);
    return run_options_in(line, job_file, std::move(command));
}

RunOptions run_options_in(const CommandLine& line, const std::filesystem::path& job_file,
                          std::optional<OneCommand> command) {
    std::string stem = job_file.empty() ? "open" : job_file.stem().string();
    if (command) stem = record::folder_name(command->name);
    const bool resumes = line.has("resume") || line.has("append") || line.has("retry-failed") ||
                         line.has("rerun-changed");
    if (resumes && !line.has("out")) line.reject("name the run to go on with by --out");

    Policy policy = policy_in(line);
    policy.placement = line.choice<PlacementPolicy>("placement").value_or(policy.placement);
    policy.order = line.choice<QueueOrder>("order").value_or(policy.order);
    return {.job_file = job_file,
            .command = std::move(command),
            .out = line.text("out").value_or(default_out(stem)),
            .is_dry_run = line.has("dry-run"),
            .resume = {resumes, line.has("retry-failed"), line.has("rerun-changed")},
            .time_limit = time_limit_in(line),
            .heartbeat_timeout = line.duration("heartbeat-timeout", 1),
            .budget = budget_in(line),
            .site_options = line,
            .profile = line.text("profile"),
            .slots_per_node = slots_per_node_in(line),
            .may_use_cache = !line.has("no-cache"),
            .topology = line.text(topology_option.name),
            .history = line.every_text(history_option.name),
            .policy = std::move(policy),
            .format = line.format(),
            .keep_open = keep_open_in(line)};
}

std::string where_output_goes(const RunOptions& options, int attempt) {
    const std::string folder = options.command ? record::folder_name(options.command->name) : "";
    const std::string stem = record::RunFolder{options.out}.log_stem(folder, attempt, 0);
    return fmt::format("berth: rank 0 writes to {}, and its errors to the {} file beside that\n",
                       on_one_line(shell_quote(stem + record::log_ending::output)),
                       record::log_ending::errors);
}

}  // namespace berth::launcher
