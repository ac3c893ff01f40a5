#include "launcher/input/launch_keys.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "policies/cluster/cluster.hpp"
#include "policies/core/named.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

/// Near enough to the shell's words to tell which program is run.
Words words_of(const CommandTemplate& command) {
    if (const auto* script = std::get_if<Template>(&command)) return split(script->text);
    Words words;
    for (const Template& word : std::get<std::vector<Template>>(command)) {
        words.push_back(word.text);
    }
    return words;
}

/// The program that the command starts with, or the module that Python is to run.
std::string program_of(const Recipe& recipe) {
    const Words words = words_of(recipe.command);
    auto word = std::ranges::find_if(
        words, [](std::string_view text) { return !is_among('=', text) && text != "exec"; });
    if (recipe.workload || word == words.end()) return "";
    std::string program = std::filesystem::path(*word++).filename();
    if (program.starts_with("python") && words.end() - word > 1 && *word == "-m") {
        return std::string(word[1]);
    }
    if (program == "accelerate" && word != words.end() && *word == "launch") {
        return "accelerate launch";
    }
    return program;
}

/// Each rank would start a whole job of its own on the same devices.
void require_fitting_launch(const JobTable& job, const Where& where, const Recipe& recipe) {
    static const std::map<std::string, std::optional<LaunchMode>> launchers{
        {"torchrun", LaunchMode::per_node},
        {"torch.distributed.run", LaunchMode::per_node},
        {"torch.distributed.launch", LaunchMode::per_node},
        {"accelerate launch", LaunchMode::per_node},
        {"deepspeed", LaunchMode::per_node},
        {"mpirun", LaunchMode::once},
        {"mpiexec", LaunchMode::once},
        {"srun", std::nullopt}};
    const auto launcher = launchers.find(program_of(recipe));
    if (recipe.ranks == 1 || launcher == launchers.end() || launcher->second == recipe.launch) {
        return;
    }

    const auto& [program, mode] = *launcher;
    const std::string how = recipe.launch == LaunchMode::per_rank
                                ? fmt::format("once for each of its {} ranks", recipe.ranks)
                                : fmt::format("with launch = \"{}\"", name_of(recipe.launch));
    job.reject(where,
               fmt::format("would run {} {}; {}give the program alone, as in \"python "
                           "train.py\", and berth starts its ranks",
                           program, how,
                           mode ? fmt::format("set launch = \"{}\", or ", name_of(*mode)) : ""));
}

/// With these, deepspeed discards CUDA_VISIBLE_DEVICES and counts from the node's first GPU.
void require_own_gpus(const JobTable& job, const Where& where, const Recipe& recipe) {
    if (program_of(recipe) != "deepspeed") return;
    static const Words options =
        split("--num_gpus --num_accelerators --num_nodes --include -i --exclude -e --hostfile -H");
    for (const std::string_view word : words_of(recipe.command)) {
        if (word.ends_with(".py")) return;  // the rest are the script's
        const std::string_view option = word.substr(0, word.find('='));
        if (std::ranges::count(options, option) == 0) continue;
        job.reject(where, fmt::format("gives deepspeed {}, with which it could take another job's "
                                      "GPUs; remove that, and it takes all of this job's",
                                      option));
    }
}

void read_size(const JobTable& job, Recipe& recipe) {
    if (const auto ranks = job.find("ranks")) {
        recipe.ranks = static_cast<std::size_t>(ranks->whole_number(1));
    }
    if (const auto cpus = job.find("cpus")) recipe.cores_per_rank = cpus->whole_number(1);
    if (const auto gpus = job.find("gpus_per_rank")) {
        recipe.gpus_per_rank = static_cast<std::size_t>(gpus->whole_number(0));
    }
    const auto device = job.find("device");
    if (!device || names_device(device->text(), "cpu") == (recipe.gpus_per_rank == 0)) return;

    // They disagree, and the job's own key wins over a default.
    if (job.find("gpus_per_rank") && job.sets("gpus_per_rank") == job.sets("device")) {
        job.reject(device->where(), fmt::format("has device {} and gpus_per_rank = {}; remove one",
                                                in_quotes(device->text()), recipe.gpus_per_rank));
    }
    if (!job.sets("gpus_per_rank")) recipe.gpus_per_rank = recipe.gpus_per_rank == 0 ? 1 : 0;
}

/// A built-in takes no notice of defaults that are meant for other jobs.
void fit_to_workload(const JobTable& job, Recipe& recipe) {
    if ((job.sets("launch") && recipe.launch != LaunchMode::per_rank) ||
        (job.sets("gpus_per_rank") && recipe.gpus_per_rank > 1)) {
        job.reject(job.where(),
                   "is a built-in workload, which has a process and at most one GPU for each rank; "
                   "remove its launch and gpus_per_rank");
    }
    recipe.launch = LaunchMode::per_rank;
    recipe.gpus_per_rank = std::min<std::size_t>(recipe.gpus_per_rank, 1);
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

void read_kept_variables(const JobTable& job, Recipe& recipe) {
    for (const Setting& list : job.find_both("keep_env")) {
        for (const Setting& item : list.items()) {
            const std::string& pattern = recipe.keep_env.emplace_back(item.text());
            if (!is_identifier(
                    pattern.substr(0, pattern.size() - (pattern.ends_with('*') ? 1 : 0)))) {
                item.reject(fmt::format(
                    R"(has {}; list names, or their starts and a *, as in ["SLURM_JOB_ID", "OMPI_MCA_*"])",
                    in_quotes(pattern)));
            }
        }
    }
}

}  // namespace

void read_launch_keys(const JobTable& job, Recipe& recipe) {
    read_size(job, recipe);
    if (const auto launch = job.find("launch")) {
        constexpr auto names = names_of(LaunchMode{});
        recipe.launch = from_name<LaunchMode>(launch->one_of({names.begin(), names.end()}))
                            .value_or(recipe.launch);
    }
    if (recipe.workload) fit_to_workload(job, recipe);
    const auto command = job.find("command");
    const Where where = command ? command->where() : job.where();
    require_fitting_launch(job, where, recipe);
    require_own_gpus(job, where, recipe);

    read_kept_variables(job, recipe);
    if (const auto signal = job.find("stop_signal")) recipe.stop_signal = read_signal(*signal);
    if (const auto group = job.find("stop_group")) recipe.stops_whole_group = group->flag();
    if (const auto stall = job.find("stall_timeout")) {
        recipe.stall_timeout = stall->positive_duration();
    }
}

bool needs_one_node(const Recipe& recipe) {
    return program_of(recipe) == "deepspeed";
}

}  // namespace berth
