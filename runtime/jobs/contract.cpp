#include "runtime/jobs/contract.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runtime/base/text.hpp"
#include "runtime/jobs/shell_command.hpp"

namespace berth {
namespace {

bool belongs_to_a_launcher(const std::string& name) {
    static const auto prefixes = split(
        "OMPI_ PMIX_ PMI_ PRTE_ HYDI_ PALS_ SLURM_ SLURMD_ JSM_ MV2_COMM_WORLD_ MPI_LOCAL PET_ "
        "TORCHELASTIC_ BERTH_");
    static const auto kept = split(
        "OMPI_ALLOW_RUN_AS_ROOT OMPI_ALLOW_RUN_AS_ROOT_CONFIRM SLURM_CONF SLURM_SUBMIT_DIR "
        "SLURM_CLUSTER_NAME SLURM_TMPDIR");
    const bool prefixed = std::ranges::any_of(
        prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
    return name == "NODE_RANK" || (prefixed && std::ranges::count(kept, name) == 0);
}

std::vector<std::string> argv_of(const Recipe& recipe, bool on_gpu,
                                 const PlaceholderValues& value_of) {
    std::vector<std::string> argv;
    if (recipe.workload) argv = {workload_program(on_gpu), *recipe.workload};
    if (const auto* words = std::get_if<std::vector<Template>>(&recipe.command)) {
        for (const Template& word : *words) argv.push_back(word.fill(value_of));
        return argv;
    }
    Template script = std::get<Template>(recipe.command);
    if (recipe.workload) {
        script.text.insert(0, fmt::format("{} {} ", shell_quote(argv[0]), argv[1]));
    }
    return shell_argv(script, value_of);
}

std::string directory_at(const std::filesystem::path& base, const std::string& cwd) {
    return cwd.empty() ? base : base / cwd;
}

void set(std::vector<Variable>& variables, std::string name, const auto& value) {
    variables.push_back({std::move(name), fmt::to_string(value)});
}

/// The variables that are the same for every rank.
std::vector<Variable> job_variables(const Cluster& cluster, const JobSpec& job,
                                    const RunSetting& run, const AttemptPlan& attempt,
                                    std::size_t node_count) {
    const std::string address = master_address(cluster, attempt.slots);
    std::vector<Variable> variables;
    set(variables, "WORLD_SIZE", attempt.slots.size());
    set(variables, "ROLE_WORLD_SIZE", attempt.slots.size());
    set(variables, "GROUP_WORLD_SIZE", node_count);
    set(variables, "ROLE_NAME", "default");
    set(variables, "MASTER_ADDR", address);
    set(variables, "MASTER_PORT", attempt.port);
    set(variables, "JAX_COORDINATOR_ADDRESS", fmt::format("{}:{}", address, attempt.port));
    set(variables, "TORCHELASTIC_RUN_ID",
        fmt::format("{}-{}", folder_name(run.folder.root.filename().string()),
                    index_of(attempt.job)));
    set(variables, "TORCHELASTIC_RESTART_COUNT", attempt.attempt);
    set(variables, "TORCHELASTIC_MAX_RESTARTS", attempt.retries);
    // With torchrun's "True", every rank would wait for a store that nobody runs.
    set(variables, "TORCHELASTIC_USE_AGENT_STORE", "False");
    set(variables, "BERTH_JOB", job.name);
    set(variables, "BERTH_ATTEMPT", attempt.attempt);
    set(variables, run_mark_variable, run.mark);
    if (run.ends_at != never) set(variables, "BERTH_DEADLINE", static_cast<long long>(run.ends_at));
    return variables;
}

}  // namespace

std::string master_address(const Cluster& cluster, const Slots& sorted) {
    const NodeId first = cluster.slots[sorted.front()].node;
    return first == cluster.slots[sorted.back()].node ? "127.0.0.1" : cluster.nodes[first].name;
}

std::vector<Variable> gpu_variables(const Cluster& cluster, const Slots& on_one_node) {
    // All of the job's GPUs on the node, in PCI order: scripts call set_device(LOCAL_RANK), and
    // some NCCL releases give wrong results when the list is in any other order.
    std::string list;
    for (const SlotId slot : on_one_node) {
        if (const auto& gpu = cluster.slots[slot].gpu) {
            list += (list.empty() ? "" : ",") + gpu->cuda_name;
        }
    }
    return {{"CUDA_VISIBLE_DEVICES", list.empty() ? "-1" : list},
            {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}};
}

std::vector<PlannedRank> plan_ranks(const Cluster& cluster, const JobList& jobs,
                                    const RunSetting& run, const AttemptPlan& attempt) {
    const RunFolder& folder = run.folder;
    const JobSpec& job = jobs.jobs[attempt.job];
    std::string job_dir = folder.job_dir(job.folder());
    const std::vector<Slots> nodes = cluster.by_node(attempt.slots);
    const std::vector<Variable> common = job_variables(cluster, job, run, attempt, nodes.size());

    std::vector<PlannedRank> plans;
    for (std::size_t group = 0; group < nodes.size(); ++group) {
        const Slots& local = nodes[group];
        const auto value_of = [&](std::string_view name) -> std::string {
            if (name == "job_dir") return job_dir;
            if (name == "nodes") return std::to_string(nodes.size());
            if (name == "ranks_per_node") return std::to_string(local.size());
            if (name.starts_with(dir_prefix)) {
                return folder.job_dir(jobs.folder_of(name.substr(dir_prefix.size())));
            }
            return job.value_of(name).value_or("");
        };
        for (std::size_t local_rank = 0; local_rank < local.size(); ++local_rank) {
            const Slot& slot = cluster.slots[local[local_rank]];
            const std::size_t rank = plans.size();
            RankPlan& plan =
                plans
                    .emplace_back(PlannedRank{
                        {local[local_rank]},
                        {argv_of(*job.recipe, slot.gpu.has_value(), value_of), common,
                         directory_at(job.recipe->base, job.recipe->cwd.fill(value_of)), job_dir,
                         folder.log_stem(job.folder(), attempt.attempt, rank)}})
                    .plan;
            set(plan.variables, "RANK", rank);
            set(plan.variables, "ROLE_RANK", rank);
            set(plan.variables, "GROUP_RANK", group);
            set(plan.variables, "LOCAL_RANK", local_rank);
            set(plan.variables, "LOCAL_WORLD_SIZE", local.size());
            set(plan.variables, "JAX_LOCAL_DEVICE_IDS", local_rank);
            set(plan.variables, "BERTH_NODE", cluster.nodes[slot.node].name);
            set(plan.variables, "BERTH_SLOT", slot.number);
            for (Variable& variable : gpu_variables(cluster, local)) {
                plan.variables.push_back(std::move(variable));
            }
            for (const auto& [name, value] : job.recipe->env) {
                set(plan.variables, name, value.fill(value_of));
            }
        }
    }
    return plans;
}

std::filesystem::path workload_program(bool for_gpu) {
    static const std::filesystem::path folder =
        std::filesystem::read_symlink("/proc/self/exe").parent_path();
    return folder / (for_gpu ? "berth-workload-cuda" : "berth-workload-cpu");
}

Environment scrubbed(const Environment& inherited) {
    Environment environment = inherited;
    std::erase_if(environment,
                  [](const auto& entry) { return belongs_to_a_launcher(entry.first); });
    if (const auto allocation = lookup(inherited, "SLURM_JOB_ID")) {
        environment["BERTH_ALLOCATION_ID"] = *allocation;
    }
    return environment;
}

Launch launch_for(const RankPlan& plan, const CpuList& cpus, int cores, Environment environment) {
    environment.try_emplace("OMP_NUM_THREADS", std::to_string(cores));
    environment.try_emplace("PYTHONUNBUFFERED", "1");
    environment.try_emplace("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
    environment["PWD"] = plan.cwd;
    environment["BERTH_JOB_DIR"] = plan.job_dir;
    environment["BERTH_REPORT"] = plan.log_stem + log_ending::report;
    environment["TORCHELASTIC_ERROR_FILE"] = plan.log_stem + log_ending::torch_error;
    for (const auto& [name, value] : plan.variables) environment[name] = value;

    Launch launch{.argv = plan.argv,
                  .cwd = plan.cwd,
                  .cpus = cpus,
                  .job_dir = plan.job_dir,
                  .log_stem = plan.log_stem};
    for (const auto& [name, value] : environment) {
        launch.environment.push_back(fmt::format("{}={}", name, value));
    }
    return launch;
}

}  // namespace berth
