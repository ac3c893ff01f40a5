#include "launcher/config/launch_keys.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "base/text.hpp"
#include "launcher/config/launcher_fit.hpp"
#include "launcher/config/reading_keys.hpp"
#include "launcher/config/sharing_keys.hpp"
#include "policies/cluster/cluster.hpp"
#include "policies/core/named.hpp"
#include "runtime/jobs/contract.hpp"
#include "runtime/jobs/shell_command.hpp"
#include "runtime/jobs/shell_outline.hpp"

namespace berth::launcher {
namespace {

void read_size(const JobSection& job, runtime::JobTemplate& job_template) {
    if (const auto ranks = job.find("ranks")) {
        job_template.ranks = static_cast<std::size_t>(ranks->whole_number(1));
    }
    if (const auto cpus = job.find("cpus")) job_template.cores_per_rank = cpus->whole_number(1);
    read_gpus_per_rank(job, job_template);
    const auto device = job.find("device");
    if (!device || names_device(device->text(), "cpu") == (job_template.gpus_per_rank == 0)) return;

    // They disagree, and the job's own key wins over a default.
    if (const auto gpus = job.find("gpus_per_rank");
        gpus && job.sets("gpus_per_rank") == job.sets("device")) {
        job.reject(device->where(), fmt::format("has device {} and gpus_per_rank = {}; remove one",
                                                in_quotes(device->text()), gpus->as_typed()));
    }
    if (!job.sets("gpus_per_rank")) {
        job_template.gpus_per_rank = job_template.gpus_per_rank == 0 ? 1 : 0;
        job_template.gpu_fraction = 1;
    }
}

/// A built-in takes no notice of defaults that are meant for other jobs.
void fit_to_workload(const JobSection& job, runtime::JobTemplate& job_template) {
    if ((job.sets("launch") && job_template.launch != runtime::LaunchMode::per_rank) ||
        (job.sets("gpus_per_rank") && job_template.gpus_per_rank > 1)) {
        job.reject(job.where(),
                   "is a built-in workload, which has a process and at most one GPU for each rank; "
                   "remove its launch and gpus_per_rank");
    }
    job_template.launch = runtime::LaunchMode::per_rank;
    job_template.gpus_per_rank = std::min<std::size_t>(job_template.gpus_per_rank, 1);
}

int read_signal(const Setting& setting) {
    static const std::map<std::string, int> signals{{"SIGTERM", SIGTERM}, {"SIGINT", SIGINT},
                                                    {"SIGHUP", SIGHUP},   {"SIGQUIT", SIGQUIT},
                                                    {"SIGUSR1", SIGUSR1}, {"SIGUSR2", SIGUSR2}};
    const std::string typed = lower_case(trim(setting.word()));
    Words names;
    for (const auto& [name, number] : signals) {
        if (lower_case(name) == typed || lower_case(name) == "sig" + typed ||
            std::to_string(number) == typed) {
            return number;
        }
        names.push_back(name);
    }
    setting.reject(
        fmt::format("cannot be {}; {}", in_quotes(setting.word()), suggest(setting.word(), names)));
}

/// A shell does not act on SIGINT or SIGQUIT while it waits for a program, which would then never
/// hear of a stop. A script that has a trap or an exec sees to its signals itself.
bool shell_would_hold_back_stop(const runtime::JobTemplate& job_template) {
    const auto* script = std::get_if<runtime::Template>(&job_template.command);
    if (script == nullptr ||
        (job_template.stop_signal != SIGINT && job_template.stop_signal != SIGQUIT)) {
        return false;
    }
    if (const auto words = runtime::plain_words(*script); words && !words->empty()) {
        return is_among('=', words->front().text);
    }
    const auto takes_over = [&](const runtime::SimpleCommand& command) {
        const std::string_view program = command.words.front().in(script->text);
        return program == "trap" || (program == "exec" && command.words.size() > 1);
    };
    return std::ranges::none_of(
        runtime::outline_of(script->text).value_or(runtime::ShellOutline{}).commands, takes_over);
}

void read_kept_variables(const JobSection& job, runtime::JobTemplate& job_template) {
    for (const Setting& list : job.find_both("keep_env")) {
        for (const Setting& item : list.items()) {
            const std::string& pattern = job_template.keep_env.emplace_back(item.text());
            if (!runtime::is_identifier(
                    pattern.substr(0, pattern.size() - (pattern.ends_with('*') ? 1 : 0)))) {
                item.reject(fmt::format(
                    R"(has {}; list names, or their starts and a *, as in ["SLURM_JOB_ID", "OMPI_MCA_*"])",
                    in_quotes(pattern)));
            }
        }
    }
}

/// The plugin follows one GPU's clock, and writes to one rank's report.
std::optional<std::string> obstacle_to_profiler(const runtime::JobTemplate& job_template) {
    if (job_template.workload) return "a built-in workload times its own collectives";
    if (job_template.gpus_per_rank != 1) {
        return "the plugin needs each rank to have exactly one GPU";
    }
    if (job_template.launch != runtime::LaunchMode::per_rank || !job_template.launchers.empty()) {
        return "the plugin needs berth to start each rank itself";
    }
    return std::nullopt;
}

/// A default is for the jobs that it suits.
void read_nccl_profiler(const JobSection& job, runtime::JobTemplate& job_template) {
    const auto key = job.find("nccl_profiler");
    if (!key || !key->flag()) return;
    const auto reject = [&](std::string_view problem) {
        job.reject(key->where(), fmt::format("has nccl_profiler, but {}", problem));
    };
    if (const auto obstacle = obstacle_to_profiler(job_template)) {
        if (job.sets("nccl_profiler")) reject(*obstacle + "; remove that key");
        return;
    }
    constexpr std::size_t longest_path = 254;  // NCCL copies it into a buffer
    const std::string plugin = runtime::beside_berth(runtime::nccl_profiler_plugin);
    if (std::error_code unreadable; !std::filesystem::exists(plugin, unreadable)) {
        reject(plugin + " is missing; build it, and keep it in the same folder as berth");
    }
    if (plugin.size() > longest_path) {
        reject(fmt::format("NCCL cannot load a path of over {} bytes; install berth nearer to /",
                           longest_path));
    }
    job_template.nccl_profiler = true;
}

}  // namespace

void read_launch_keys(const JobSection& job, runtime::JobTemplate& job_template) {
    job_template.is_replica = job.is_variant();
    read_size(job, job_template);
    if (const auto launch = job.find("launch")) {
        constexpr auto names = names_of(runtime::LaunchMode{});
        job_template.launch =
            from_name<runtime::LaunchMode>(launch->one_of({names.begin(), names.end()}))
                .value_or(job_template.launch);
    }
    if (job_template.workload) fit_to_workload(job, job_template);
    read_kept_variables(job, job_template);
    if (const auto signal = job.find("stop_signal")) {
        job_template.stop_signal = read_signal(*signal);
    }
    const auto group = job.find("stop_group");
    job_template.stops_whole_group =
        (group && group->flag()) || shell_would_hold_back_stop(job_template);
    if (const auto stall = job.find("stall_timeout")) {
        job_template.stall_timeout = stall->positive_duration();
    }
    fit_launchers(job, job_template);
    read_nccl_profiler(job, job_template);
    read_metrics_key(job, job_template);
}

}  // namespace berth::launcher
