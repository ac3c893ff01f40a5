#include "runtime/probing/probe_tasks.hpp"

#include <fmt/format.h>

#include "runtime/jobs/gpu_variables.hpp"

namespace berth::runtime {
namespace {

/// A probe measures for about a second. This allows for CUDA loading from a cold file system.
constexpr Seconds timeout = 30;

std::vector<TaskId> start(Allocation& allocation, const ProbeTask& probe) {
    const Cluster& cluster = allocation.cluster();
    const std::vector<Slots> nodes = cluster.by_node(probe.slots);
    const std::string port = std::to_string(allocation.workers().port_of(probe.slots.front()));
    std::vector<TaskId> tasks;
    std::size_t rank = 0;
    for (const Slots& local : nodes) {
        for (std::size_t local_rank = 0; local_rank < local.size(); ++local_rank, ++rank) {
            RankPlan plan{
                .argv = {workload_program(cluster.slots[local[local_rank]].gpu.has_value())},
                .variables = gpu_variables(cluster, local)};
            plan.argv.insert(plan.argv.end(), probe.arguments.begin(), probe.arguments.end());
            plan.variables.insert(plan.variables.end(),
                                  {{"RANK", std::to_string(rank)},
                                   {"WORLD_SIZE", std::to_string(probe.slots.size())},
                                   {"LOCAL_RANK", std::to_string(local_rank)},
                                   {"MASTER_ADDR", master_address(cluster, probe.slots)},
                                   {"MASTER_PORT", port},
                                   {peer_key_variable, probe.peer_key}});
            tasks.push_back(allocation.start(
                {local[local_rank], std::move(plan), rank == 0 && probe.slots.size() > 1}));
        }
    }
    return tasks;
}

std::string cause_of_failure(const ProcessExit& exit) {
    if (exit.was_lost) return exit.last_errors;
    if (exit.was_stopped) return "it was stopped before it finished";
    if (exit.code == exit_not_found) {
        return exit.last_errors + "; on GPUs, berth must be built with the CUDA toolkit and NCCL";
    }
    return exit.last_errors.empty() ? fmt::format("exit code {}", exit.code) : exit.last_errors;
}

void note_metrics(const Reported& reported, ProbeResult& result) {
    if (!result.failure.empty()) return;
    for (const ReportLine& line : reported.lines) {
        for (const auto& [name, value] : line.metrics) result.metrics[name] = value;
    }
}

}  // namespace

std::vector<ProbeResult> run_probes(Allocation& allocation, const std::vector<ProbeTask>& probes) {
    std::vector<std::vector<TaskId>> tasks;
    std::map<TaskId, std::size_t> running;
    for (std::size_t i = 0; i < probes.size(); ++i) {
        for (const TaskId task : tasks.emplace_back(start(allocation, probes[i]))) {
            running[task] = i;
        }
    }
    std::vector<ProbeResult> results(probes.size());
    const auto on_end = [&](const TaskEnded& ended) {
        const std::size_t probe = running.extract(ended.task).mapped();
        const bool went_well = ended.exit.code == 0 && !ended.exit.was_lost;
        if (went_well || !results[probe].failure.empty()) return;
        results[probe] = {.failure = cause_of_failure(ended.exit)};
        for (const TaskId task : tasks[probe]) allocation.stop(task, 0);
    };
    for (Time deadline = allocation.now() + timeout; !running.empty();) {
        for (const TaskEvent& event : allocation.poll(deadline)) {
            if (const auto* reported = std::get_if<Reported>(&event)) {
                note_metrics(*reported, results[running.at(reported->task)]);
            }
            if (const auto* ended = std::get_if<TaskEnded>(&event)) on_end(*ended);
        }
        if (deadline == never || (allocation.now() < deadline && !allocation.stop_request())) {
            continue;
        }
        for (const auto& [task, probe] : running) allocation.stop(task, 0);
        deadline = never;
    }
    return results;
}

}  // namespace berth::runtime
