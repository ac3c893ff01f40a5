#include "runtime/probing/probe_tasks.hpp"

#include <fmt/format.h>

#include "runtime/jobs/gpu_variables.hpp"

namespace berth::runtime {
namespace {

/// An errand measures for about a second. This allows for CUDA loading from a cold file system.
constexpr Seconds timeout = 30;

void start(WorkerPool& workers, const ProbeTask& probe) {
    const Cluster& cluster = workers.cluster();
    const std::vector<Slots> nodes = cluster.by_node(probe.slots);
    const std::string port = std::to_string(workers.port_of(probe.slots.front()));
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
            workers.start_rank(local[local_rank], std::move(plan),
                               rank == 0 && probe.slots.size() > 1);
        }
    }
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

std::vector<ProbeResult> run_probes(WorkerPool& workers, const std::vector<ProbeTask>& probes) {
    std::map<SlotId, std::size_t> running;
    for (std::size_t i = 0; i < probes.size(); ++i) {
        start(workers, probes[i]);
        for (const SlotId slot : probes[i].slots) running[slot] = i;
    }
    std::vector<ProbeResult> results(probes.size());
    const auto hear_end = [&](const RankEnded& ended) {
        const std::size_t probe = running.extract(ended.slot).mapped();
        const bool went_well = ended.exit.code == 0 && !ended.exit.was_lost;
        if (went_well || !results[probe].failure.empty()) return;
        results[probe] = {.failure = cause_of_failure(ended.exit)};
        for (const SlotId slot : probes[probe].slots) workers.stop_rank(slot, 0);
    };
    for (Time deadline = workers.now() + timeout; !running.empty();) {
        for (const TaskEvent& event : workers.listen(deadline)) {
            if (const auto* reported = std::get_if<Reported>(&event)) {
                note_metrics(*reported, results[running.at(reported->slot)]);
            }
            if (const auto* ended = std::get_if<RankEnded>(&event)) hear_end(*ended);
        }
        if (deadline == never || (workers.now() < deadline && !workers.stop_request())) continue;
        for (const auto& [slot, probe] : running) workers.stop_rank(slot, 0);
        deadline = never;
    }
    return results;
}

}  // namespace berth::runtime
