#include "launcher/config/launcher_fit.hpp"

#include <algorithm>
#include <csignal>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "launcher/config/launcher_options.hpp"
#include "policies/core/named.hpp"

namespace berth::launcher {
namespace {

/// How long deepspeed's launcher lets a rank live after SIGTERM or SIGINT.
constexpr Seconds deepspeed_grace = 30;

runtime::LaunchMode mode_for(runtime::Launcher launcher) {
    return launcher == runtime::Launcher::mpirun ? runtime::LaunchMode::once
                                                 : runtime::LaunchMode::per_node;
}

class LauncherCheck {
public:
    LauncherCheck(const JobSection& job, Where where, runtime::JobTemplate& job_template)
        : job_(job), where_(std::move(where)), template_(job_template) {}

    void check(const LauncherCall& call) {
        template_.launchers.insert(call.launcher);
        if (call.launcher == runtime::Launcher::deepspeed) check_deepspeed(call);
        const std::optional<std::size_t> count = count_of(call);
        if (count && *count > room()) reject_count(call, *count);
        require_rank_for_each_node(call);
        require_fitting_launch(call);
        if (call.launcher == runtime::Launcher::accelerate) check_accelerate(call);
        if (call.launcher == runtime::Launcher::mpirun) check_mpirun(call);
        if (count.value_or(template_.ranks) > widest_count_) {
            widest_count_ = count.value_or(template_.ranks);
            widest_call_ = call;
        }
    }

    /// A script may have steps that use fewer ranks than it has, but not only such steps.
    void finish() const {
        if (widest_call_ && widest_count_ < template_.ranks) {
            reject_count(*widest_call_, widest_count_);
        }
    }

private:
    /// How many processes can each have a GPU, or without GPUs a core.
    [[nodiscard]] std::size_t room() const {
        const auto cores = static_cast<std::size_t>(template_.cores_per_rank.value_or(1));
        return template_.ranks * (template_.gpus_per_rank > 0 ? template_.gpus_per_rank : cores);
    }

    /// Nothing if it follows the placement.
    [[nodiscard]] std::optional<std::size_t> number_of(
        const LauncherCall& call, const std::optional<LauncherOption>& option) const {
        if (!option) return std::nullopt;
        runtime::Template value = option->value;
        if (value.text.starts_with('$')) {
            std::erase_if(value.text, [](char letter) { return is_among(letter, "${}"); });
            if (const auto own = template_.env.find(value.text); own != template_.env.end()) {
                value = own->second;
            } else if (value.text.starts_with("PET_")) {
                return std::nullopt;
            }
        }
        if (value.names == std::vector<std::string>{"ranks"} && value.text.size() == 1) {
            return template_.ranks;
        }
        if (const long long number = to_integer(value.text).value_or(0); number > 0) {
            return static_cast<std::size_t>(std::min<long long>(number, 1'000'000'000));
        }
        const bool is_placed = value.text.size() == 1 && value.names.size() == 1 &&
                               (value.names[0] == "nodes" || value.names[0] == "ranks_per_node");
        if (is_placed || value.text == "gpu" || value.text == "auto") return std::nullopt;
        reject(fmt::format(
            "gives {} a {} that berth cannot check against the job's ranks; remove that option, "
            "and {} starts just as many as `ranks` says",
            call.program, option->typed, call.program));
    }

    /// How many processes it starts in all; nothing if that follows the placement.
    std::optional<std::size_t> count_of(const LauncherCall& call) {
        switch (call.launcher) {
            case runtime::Launcher::torchrun: return count_of_torchrun(call);
            case runtime::Launcher::accelerate: return number_of(call, call.find("num_processes"));
            case runtime::Launcher::srun:
                return number_of(call, call.find("n ntasks ntasks_per_node"));
            case runtime::Launcher::deepspeed: return std::nullopt;
            case runtime::Launcher::mpirun: break;
        }
        std::optional<std::size_t> total;
        for (const LauncherOption& option : call.all(mpirun_total)) {
            total = total.value_or(0) + number_of(call, option).value_or(template_.ranks);
        }
        if (total) return total;
        const auto per_node = number_of(call, call.find(mpirun_per_node));
        template_.needs_one_node |= per_node.has_value();
        return per_node;
    }

    std::optional<std::size_t> count_of_torchrun(const LauncherCall& call) {
        std::optional<LauncherOption> option = call.find("nproc_per_node");
        if (const auto own = template_.env.find("PET_NPROC_PER_NODE");
            !option && own != template_.env.end()) {
            option = {.typed = own->first, .value = own->second};
        }
        const std::optional<std::size_t> per_node = number_of(call, option);
        const std::optional<LauncherOption> nnodes = call.find("nnodes");
        const std::string nodes = nnodes ? nnodes->value.text : "";
        if (call.find("standalone") || nodes == "1" || nodes == "1:1" || (!nnodes && per_node)) {
            template_.needs_one_node = true;
            return per_node;
        }
        if (!per_node) return std::nullopt;
        if (const long long number = to_integer(nodes).value_or(0);
            number > 0 && number < 1'000'000'000) {
            const std::size_t total = *per_node * static_cast<std::size_t>(number);
            // Its shape is replaced by the placement's, which has a process for each rank.
            if (total != template_.ranks) reject_count(call, total);
            return total;
        }
        if (template_.ranks > 1 && template_.ranks % *per_node != 0) reject_count(call, *per_node);
        return std::max(template_.ranks, *per_node);
    }

    [[nodiscard]] std::string remedy(const LauncherCall& call, std::size_t count) const {
        if (template_.is_replica) return fmt::format("set gpus_per_rank = {}", count);
        if (call.launcher == runtime::Launcher::srun) {
            return fmt::format("give the program alone, and set ranks = {0} (--ranks {0})", count);
        }
        return fmt::format(
            R"(set ranks = {0} and launch = "{1}" (for -- COMMAND, --ranks {0} --launch {1}))",
            count, name_of(mode_for(call.launcher)));
    }

    [[noreturn]] void reject_count(const LauncherCall& call, std::size_t count) const {
        reject(fmt::format("has {}, but its {} would start {}; {}{}",
                           counted(template_.ranks, "rank"), call.program, count,
                           remedy(call, count),
                           template_.ranks > 1 && call.launcher != runtime::Launcher::srun
                               ? ", or remove the option that gives that number"
                               : ""));
    }

    void require_rank_for_each_node(const LauncherCall& call) const {
        const auto option = call.find("nnodes num_machines");
        const long long nodes = option ? to_integer(option->value.text).value_or(0) : 0;
        if (std::cmp_greater(nodes, template_.ranks)) {
            reject_count(call, static_cast<std::size_t>(nodes));
        }
    }

    /// Each rank would start a whole job of its own on the same devices.
    void require_fitting_launch(const LauncherCall& call) const {
        const bool has_mode = call.launcher != runtime::Launcher::srun;
        if (template_.ranks == 1 || (has_mode && mode_for(call.launcher) == template_.launch)) {
            return;
        }
        const std::string how =
            template_.launch == runtime::LaunchMode::per_rank
                ? fmt::format("once for each of its {} ranks", template_.ranks)
                : fmt::format("with launch = \"{}\"", name_of(template_.launch));
        reject(fmt::format("would run {} {}; {}", call.program, how,
                           has_mode
                               ? fmt::format(R"(set launch = "{0}" (for -- COMMAND, --launch {0}))",
                                             name_of(mode_for(call.launcher)))
                               : "give the program alone, and berth starts its ranks"));
    }

    void check_deepspeed(const LauncherCall& call) {
        template_.needs_one_node = true;  // it would need ssh for more
        // With these, it discards CUDA_VISIBLE_DEVICES and counts from the node's first GPU.
        if (const auto option =
                call.find("num_gpus num_accelerators num_nodes include i exclude e hostfile H")) {
            const auto gpus = call.find("num_gpus num_accelerators");
            const long long count = gpus ? to_integer(gpus->value.text).value_or(0) : 0;
            reject(fmt::format(
                "gives deepspeed {}, with which it could take another job's GPUs; remove that, "
                "and {}",
                option->typed,
                count > 1 ? remedy(call, static_cast<std::size_t>(count))
                          : "it takes all of this job's"));
        }
        if (template_.stop_signal != SIGTERM && template_.stop_signal != SIGINT) return;
        // It stops its ranks one after the other, so they could not save together.
        if (!job_.find("stop_group") && template_.ranks > 1) template_.stops_whole_group = true;
        if (const auto grace = job_.find("grace");
            saves_when_stopped() && grace && grace->duration() > deepspeed_grace) {
            reject(fmt::format(
                "has a grace of {} s, but deepspeed kills its ranks after {} s; give its script "
                "alone, as in \"python train.py\", and berth starts the ranks",
                grace->duration(), deepspeed_grace));
        }
    }

    void check_accelerate(const LauncherCall& call) const {
        const auto ids = call.find("gpu_ids");
        if (ids && ids->value.text != "all") reject_foreign_slots(call, *ids);
        if (const auto hosts = call.find("mpirun_hostfile deepspeed_hostfile")) {
            reject_foreign_slots(call, *hosts);
        }
        if (const auto shape = job_.find("shape");
            shape && template_.ranks > 1 && lower_case(shape->text()) == "any") {
            reject(
                R"(runs accelerate launch, which needs as many ranks on each node; set shape = "even")");
        }
    }

    void check_mpirun(const LauncherCall& call) const {
        for (const LauncherOption& option :
             call.all("H host hosts hostlist f hostfile machinefile default_hostfile")) {
            const std::string& hosts = option.value.text;
            if (option.value.names.empty() && !hosts.starts_with("localhost")) {
                reject_foreign_slots(call, option);
            }
        }
        if (const auto option = call.find("launcher launcher_exec bootstrap bootstrap_exec rmk")) {
            reject_foreign_slots(call, *option);
        }
        if (saves_when_stopped() && !job_.find("stop_signal")) {
            reject(fmt::format(
                "checkpoints under {}, but Open MPI's kills its ranks within 2 s of SIGTERM; in a "
                R"(job file, set stop_signal = "SIGUSR1" and save on that, or for MPICH "SIGTERM")",
                call.program));
        }
    }

    [[nodiscard]] bool saves_when_stopped() const {
        const auto checkpoints = job_.find("checkpoints");
        return checkpoints && checkpoints->flag();
    }

    [[noreturn]] void reject_foreign_slots(const LauncherCall& call,
                                           const LauncherOption& option) const {
        reject(fmt::format(
            "gives {} {}, with which it could take another job's slots; remove that, and it takes "
            "this job's",
            call.program, option.typed));
    }

    [[noreturn]] void reject(std::string_view problem) const { job_.reject(where_, problem); }

    const JobSection& job_;
    Where where_;
    runtime::JobTemplate& template_;
    std::size_t widest_count_ = 0;
    std::optional<LauncherCall> widest_call_;
};

}  // namespace

void fit_launchers(const JobSection& job, runtime::JobTemplate& job_template) {
    const auto command = job.find("command");
    LauncherCheck check(job, command ? command->where() : job.where(), job_template);
    const AmendCall amend = [&](const LauncherCall& call) {
        check.check(call);
        return placement_options(call, job_template);
    };
    amend_launcher_calls(job_template.wrapper, amend);
    if (!job_template.workload) {
        runtime::CommandTemplate placed = job_template.command;
        amend_launcher_calls(placed, amend);
        if (!job_template.launchers.empty()) job_template.placed_command = std::move(placed);
    }
    check.finish();
}

}  // namespace berth::launcher
