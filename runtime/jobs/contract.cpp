#include "runtime/jobs/contract.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/glob.hpp"
#include "base/token.hpp"
#include "runtime/jobs/folder_placeholders.hpp"
#include "runtime/jobs/gpu_variables.hpp"
#include "runtime/jobs/job_argv.hpp"
#include "runtime/jobs/job_table.hpp"
#include "runtime/jobs/relay.hpp"
#include "wire/http/http.hpp"

namespace berth::runtime {
namespace {

/// Every rank gets the whole list of speeds, so the total grows with the square of the job.
constexpr std::size_t most_ranks_given_speeds = 1024;

/// Python's waits take no more than 2^31 ms.
constexpr Seconds longest_timeout = 2e6;

constexpr std::size_t usual_variable_count = 48;

void set(RankPlan& plan, std::string name, const auto& value) {
    plan.variables.push_back({std::move(name), fmt::to_string(value)});
}

Slots part_of(const Slots& slots, std::size_t first, std::size_t count) {
    const auto start = slots.begin() + static_cast<std::ptrdiff_t>(first);
    return {start, start + static_cast<std::ptrdiff_t>(count)};
}

class AttemptPlanner {
public:
    AttemptPlanner(const Cluster& cluster, const JobTable& jobs, const RunSetting& run,
                   const AttemptPlan& attempt)
        : cluster_(cluster), jobs_(jobs), run_(run), attempt_(attempt) {}

    std::vector<PlannedRank> run() {
        for (std::size_t node = 0; node < nodes_.size(); ++node) {
            if (template_.launch != LaunchMode::per_rank) {
                add_process(node, nodes_[node], 0);
                continue;
            }
            for (std::size_t rank = 0; rank < ranks_on(node); ++rank) {
                add_process(node, part_of(nodes_[node], rank * slots_per_rank_, slots_per_rank_),
                            rank);
            }
        }
        return std::move(planned_);
    }

private:
    void add_process(std::size_t node, Slots slots, std::size_t local_rank) {
        const PlaceholderValues values = [&](std::string_view name) {
            auto folder = folders_.value_of(name);
            return folder ? std::move(*folder) : value_of(name, node);
        };
        const Slot& first = cluster_.slots[slots.front()];
        const bool uses_gpus = first.gpu && template_.gpus_per_rank > 0;
        const std::string cwd = template_.cwd.fill(values);
        RankPlan plan{.argv = command_argv(template_, workload_program(uses_gpus), values),
                      .variables = gpu_variables(cluster_, slots_shown_on(node)),
                      .cwd = cwd.empty() ? template_.base : template_.base / cwd,
                      .job_dir = job_dir_,
                      .log_stem = run_.folder.log_stem(folder_, attempt_.attempt, planned_.size()),
                      .stop_signal = template_.stop_signal,
                      .stops_whole_group = template_.stops_whole_group,
                      .stall_timeout = template_.stall_timeout,
                      .keep_env = template_.keep_env,
                      .nccl_profiler = template_.nccl_profiler,
                      .node_cores = cores_on(first.node)};
        plan.variables.reserve(usual_variable_count);
        give_cores(plan, slots);
        if (!attempt_.is_alone) make_room_for_neighbours(plan, slots);
        describe_job(plan, first);
        if (template_.launch != LaunchMode::once) stand_in_for_deepspeed(plan, node);
        switch (template_.launch) {
            case LaunchMode::per_rank: stand_in_for_torchrun(plan, node, local_rank); break;
            case LaunchMode::per_node: instruct_torchrun(plan, node); break;
            case LaunchMode::once: instruct_mpirun(plan, ranks_on(node)); break;
        }
        if (template_.launch == LaunchMode::once && nodes_.size() > 1) add_relay(plan, node);
        if (template_.ranks == 1 && !template_.workload) instruct_lone_ranks_launcher(plan);
        if (!uses_gpus && template_.launchers.contains(Launcher::deepspeed)) {
            set(plan, "DS_ACCELERATOR", "cpu");
            set(plan, "CUDA_VISIBLE_DEVICES", "");  // DeepSpeed would take -1 for a device's number
        }
        for (const auto& [name, value] : template_.env) set(plan, name, value.fill(values));
        if (template_.needs.request.awaits_service) {
            std::ranges::copy(run_.service_variables, std::back_inserter(plan.variables));
        }
        plan.argv = with_setup_and_wrapper(template_, std::move(plan.argv), values);
        plan_reading(plan, values);
        plan.other_job_dirs = folders_.other_job_dirs();
        plan.links = folders_.links();
        planned_.push_back({std::move(slots), std::move(plan)});
    }

    void plan_reading(RankPlan& plan, const PlaceholderValues& values) const {
        plan.reading = template_.reading;
        plan.reads_files = planned_.empty();
        for (const Template& glob : template_.metric_files) {
            plan.reading.globs.push_back(
                glob.fill([&](std::string_view name) { return literal_in_glob(values(name)); }));
        }
    }

    [[nodiscard]] std::size_t ranks_on(std::size_t node) const {
        return nodes_[node].size() / slots_per_rank_;
    }

    /// The node's slots, without those that a rank holds only for their cores.
    [[nodiscard]] Slots slots_shown_on(std::size_t node) const {
        Slots shown;
        for (std::size_t i = 0; i < nodes_[node].size(); ++i) {
            if (i % slots_per_rank_ < template_.gpus_per_rank) shown.push_back(nodes_[node][i]);
        }
        return shown;
    }

    /// As mpirun's --host takes them: "node1:4,node2:4".
    [[nodiscard]] std::string hosts() const {
        if (nodes_.size() == 1) return fmt::format("localhost:{}", template_.ranks);
        std::string hosts;
        for (std::size_t node = 0; node < nodes_.size(); ++node) {
            const NodeId id = cluster_.slots[nodes_[node].front()].node;
            hosts += fmt::format("{}{}:{}", node == 0 ? "" : ",", cluster_.nodes[id].name,
                                 ranks_on(node));
        }
        return hosts;
    }

    [[nodiscard]] std::string value_of(std::string_view name, std::size_t node) const {
        if (name == "ranks") return std::to_string(template_.ranks);
        if (name == "nodes") return std::to_string(nodes_.size());
        if (name == "ranks_per_node") return std::to_string(ranks_on(node));
        if (name == "node_rank") return std::to_string(node);
        if (name == "master_addr") return address_;
        if (name == "master_port") return std::to_string(attempt_.port);
        if (name == "hosts") return hosts();
        if (auto own = job_.value_of(name)) return std::move(*own);
        if (name == replica_port) return std::to_string(attempt_.listening_port);
        return name == replica_host ? replica_address(cluster_, attempt_.slots.front()) : "";
    }

    /// Slots are numbered node by node.
    [[nodiscard]] int cores_on(NodeId node) const {
        int cores = 0;
        for (const Slot& slot : std::ranges::equal_range(cluster_.slots, node, {}, &Slot::node)) {
            cores += slot.cores;
        }
        return cores;
    }

    void give_cores(RankPlan& plan, const Slots& slots) const {
        if (slots.size() == 1 && !template_.cores_per_rank) return;
        std::set<int> cpus;
        int cores = 0;
        for (const SlotId id : slots) {
            const Slot& slot = cluster_.slots[id];
            const bool is_shared = cpus.contains(slot.cpus.front());
            cores += is_shared ? 0 : slot.cores;
            cpus.insert(slot.cpus.begin(), slot.cpus.end());
        }
        const auto ranks = static_cast<int>(slots.size() / slots_per_rank_);
        plan.cpus.assign(cpus.begin(), cpus.end());
        plan.cores = std::max(1, cores / ranks);
        if (const auto asked = template_.cores_per_rank) {
            plan.most_cores = *asked * ranks;
            plan.asked_cores = *asked;
        }
    }

    void make_room_for_neighbours(RankPlan& plan, const Slots& slots) const {
        const JobRequest& request = jobs_.request_of(attempt_.job);
        plan.tenancy = tenancy_of(job_, request, cluster_, slots);
        if (!plan.tenancy.may_have_neighbours) return;
        std::ranges::move(share_variables(template_, request.demand, cluster_, slots),
                          std::back_inserter(plan.variables));
        std::size_t cores = 0;
        for (const SlotId slot : slots) {
            const auto part = attempt_.cores.find(slot);
            if (part == attempt_.cores.end()) continue;
            plan.tenancy.core_parts.push_back({cluster_.slots[slot].cpus, part->second});
            cores += part->second.size();
        }
        if (cores > 0) plan.cores = static_cast<int>(cores / plan.tenancy.core_parts.size());
    }

    /// Each rank goes at the pace of its slowest slot, and the fastest has a speed of 1.
    [[nodiscard]] std::string rank_speeds() const {
        if (template_.ranks > most_ranks_given_speeds) return "";
        std::vector<double> scores(template_.ranks, attempt_.scores.empty() ? 1 : 0);
        for (std::size_t i = 0; i < attempt_.scores.size(); ++i) {
            double& worst = scores[i / slots_per_rank_];
            worst = std::max(worst, attempt_.scores[i]);
        }
        const double best = std::ranges::min(scores);
        for (double& score : scores) score = best / score;
        return fmt::format("{:.3g}", fmt::join(scores, ","));
    }

    void describe_job(RankPlan& plan, const Slot& slot) const {
        set(plan, "MASTER_ADDR", address_);
        set(plan, "MASTER_PORT", attempt_.port);
        if (!peer_key_.empty()) set(plan, peer_key_variable, peer_key_);
        set(plan, "BERTH_JOB", job_.name);
        set(plan, "BERTH_ATTEMPT", attempt_.attempt);
        set(plan, "BERTH_NODE", cluster_.nodes[slot.node].name);
        set(plan, "BERTH_SLOT", slot.number);
        if (!speeds_.empty()) set(plan, "BERTH_RANK_SPEEDS", speeds_);
        set(plan, run_mark_variable, run_.mark);
        if (run_.ends_at != never) {
            set(plan, "BERTH_DEADLINE", static_cast<long long>(run_.ends_at));
        }
        set(plan, "TORCH_ELASTIC_SHUTDOWN_TIMEOUT",
            static_cast<long long>(std::ceil(std::min(attempt_.grace, longest_timeout))));
        // mpirun does not pass this variable to the other nodes.
        static const auto peer_timeout = lookup(current_environment(), "BERTH_PEER_TIMEOUT");
        if (peer_timeout) set(plan, "BERTH_PEER_TIMEOUT", *peer_timeout);
    }

    [[nodiscard]] std::string run_id() const {
        return fmt::format("{}-{}", record::folder_name(run_.folder.root.filename().string()),
                           index_of(attempt_.job));
    }

    void stand_in_for_torchrun(RankPlan& plan, std::size_t node, std::size_t local_rank) const {
        set(plan, "RANK", planned_.size());
        set(plan, "WORLD_SIZE", template_.ranks);
        set(plan, "ROLE_NAME", "default");
        set(plan, "ROLE_RANK", planned_.size());
        set(plan, "ROLE_WORLD_SIZE", template_.ranks);
        set(plan, "GROUP_RANK", node);
        set(plan, "GROUP_WORLD_SIZE", nodes_.size());
        set(plan, "LOCAL_RANK", local_rank);
        set(plan, "LOCAL_WORLD_SIZE", ranks_on(node));
        set(plan, "TORCHELASTIC_RUN_ID", run_id());
        set(plan, "TORCHELASTIC_RESTART_COUNT", attempt_.attempt);
        set(plan, "TORCHELASTIC_MAX_RESTARTS", attempt_.retries);
        // With torchrun's "True", every rank would wait for a store that nobody runs.
        set(plan, "TORCHELASTIC_USE_AGENT_STORE", "False");

        std::vector<std::size_t> devices(template_.gpus_per_rank);
        std::iota(devices.begin(), devices.end(), local_rank * devices.size());
        set(plan, "JAX_LOCAL_DEVICE_IDS", fmt::join(devices, ","));
        set(plan, "JAX_COORDINATOR_ADDRESS", fmt::format("{}:{}", address_, attempt_.port));
    }

    void stand_in_for_deepspeed(RankPlan& plan, std::size_t node) const {
        set(plan, "CROSS_RANK", node);
        set(plan, "CROSS_SIZE", nodes_.size());
        set(plan, "LOCAL_SIZE", ranks_on(node));
    }

    /// A job of one rank may call any launcher, whatever its `launch`.
    void instruct_lone_ranks_launcher(RankPlan& plan) const {
        if (template_.launch != LaunchMode::per_node && !template_.is_replica) {
            set(plan, "PET_MASTER_PORT", attempt_.port);
        }
        if (template_.launchers.contains(Launcher::mpirun)) {
            const auto cores = static_cast<std::size_t>(template_.cores_per_rank.value_or(1));
            instruct_mpirun(plan, std::max(template_.gpus_per_rank, cores));
        }
    }

    /// torchrun takes each PET_ variable as the default of the option of that name.
    void instruct_torchrun(RankPlan& plan, std::size_t node) const {
        set(plan, "PET_NNODES", nodes_.size());
        set(plan, "PET_NODE_RANK", node);
        set(plan, "PET_NPROC_PER_NODE", ranks_on(node));
        set(plan, "PET_MASTER_ADDR", address_);
        set(plan, "PET_MASTER_PORT", attempt_.port);
        set(plan, "PET_RDZV_ID", run_id());
        set(plan, "NODE_RANK", node);  // for Lightning, when it starts its own ranks
    }

    /// Open MPI 4 reads the OMPI_ names, 5 the PRTE_ ones, and MPICH the HYDRA_ ones. Left alone,
    /// each would take the whole allocation from the batch system and start its daemons through
    /// that, and Open MPI would bind its ranks from the node's first core.
    void instruct_mpirun(RankPlan& plan, std::size_t ranks_here) const {
        const bool is_spread = nodes_.size() > 1;
        set(plan, "OMPI_MCA_orte_default_dash_host",
            is_spread ? hosts() : fmt::format("localhost:{}", ranks_here));
        set(plan, "PRTE_MCA_prte_set_default_slots", ranks_here);
        set(plan, "OMPI_MCA_ras", "^slurm,tm,lsf,gridengine,alps");
        set(plan, "PRTE_MCA_ras", "^slurm,pbs,lsf,gridengine");
        // On one node, mpirun must start even where there is no ssh.
        set(plan, "OMPI_MCA_plm", is_spread ? "rsh" : "^slurm,tm,lsf,alps");
        set(plan, "PRTE_MCA_plm", is_spread ? "ssh" : "^slurm,tm,lsf,pals");
        set(plan, "OMPI_MCA_hwloc_base_binding_policy", "none");
        set(plan, "PRTE_MCA_hwloc_default_binding_policy", "none");
        set(plan, "HYDRA_RMK", "user");
        set(plan, "HYDRA_LAUNCHER", is_spread ? "rsh" : "fork");
    }

    void add_relay(RankPlan& plan, std::size_t node) const {
        const std::string relay = beside_berth(relay::program);
        set(plan, "OMPI_MCA_plm_rsh_agent", relay);
        set(plan, "PRTE_MCA_plm_ssh_agent", relay);
        set(plan, "HYDRA_LAUNCHER_EXEC", relay);
        set(plan, "HYDRA_ENV", "none");  // or every node would get the first one's list of GPUs
        set(plan, relay::hosts_variable, hosts());
        set(plan, relay::folder_variable,
            (run_.folder.logs() / folder_ / fmt::format(".relay-{}", attempt_.attempt)).string());
        if (node > 0) {
            plan.argv = {relay, relay::serve};
            plan.stops_whole_group = false;  // mpirun stops its own ranks
        } else {
            plan.argv.insert(plan.argv.begin(),
                             {relay, plan.stops_whole_group ? relay::lead_group : relay::lead});
        }
    }

    const Cluster& cluster_;
    const JobTable& jobs_;
    const RunSetting& run_;
    const AttemptPlan& attempt_;
    const JobSpec& job_ = jobs_[attempt_.job].spec;
    const JobTemplate& template_ = *job_.job_template;
    std::string folder_ = job_.folder();
    std::string job_dir_ = run_.folder.job_dir(folder_);
    std::string address_ = master_address(cluster_, attempt_.slots);
    std::vector<Slots> nodes_ = cluster_.by_node(attempt_.slots);
    std::size_t slots_per_rank_ = attempt_.slots.size() / template_.ranks;
    std::string speeds_ = rank_speeds();
    std::string peer_key_ = template_.ranks > 1 ? new_token() : "";
    FolderPlaceholders folders_{jobs_, job_, folder_, run_.folder};
    std::vector<PlannedRank> planned_;
};

}  // namespace

std::string master_address(const Cluster& cluster, const Slots& sorted) {
    const NodeId first = cluster.slots[sorted.front()].node;
    return first == cluster.slots[sorted.back()].node ? "127.0.0.1" : cluster.nodes[first].name;
}

std::string replica_address(const Cluster& cluster, SlotId slot) {
    const Node& node = cluster.nodes[cluster.slots[slot].node];
    return node.lead == WorkerId{} ? "127.0.0.1" : wire::numeric_host(node.name);
}

std::vector<PlannedRank> plan_ranks(const Cluster& cluster, const JobTable& jobs,
                                    const RunSetting& run, const AttemptPlan& attempt) {
    return AttemptPlanner(cluster, jobs, run, attempt).run();
}

std::filesystem::path beside_berth(std::string_view program) {
    static const std::filesystem::path folder =
        std::filesystem::read_symlink("/proc/self/exe").parent_path();
    return folder / program;
}

std::filesystem::path workload_program(bool for_gpu) {
    return beside_berth(for_gpu ? "berth-workload-cuda" : "berth-workload-cpu");
}

}  // namespace berth::runtime
