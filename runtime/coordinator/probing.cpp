#include "runtime/coordinator/probing.hpp"

#include <cmath>
#include <map>

#include <fmt/format.h>

#include "runtime/base/text.hpp"

namespace berth {
namespace {

/// The probe measures for under a second. This allows for CUDA loading from a cold file system.
constexpr Seconds probe_timeout = 30;

RankPlan probe_plan(const Cluster& cluster, SlotId slot) {
    return {.argv = {workload_program(cluster.slots[slot].gpu.has_value()), "probe"},
            .variables = gpu_variables(cluster, {slot})};
}

void note_rates(const Reported& reported, ProbeRates& rates) {
    for (const ReportLine& line : reported.lines) {
        for (const auto& [name, value] : line.metrics) {
            if (name == "flops_per_second") rates.flops_per_second = value;
            if (name == "bytes_per_second") rates.bytes_per_second = value;
        }
    }
}

std::string cause_of_failure(const ProcessExit& exit) {
    if (exit.was_stopped) return "it was stopped before it finished";
    if (exit.code == exit_not_found) {
        return exit.last_errors + "; on GPUs, berth must be built with the CUDA toolkit and NCCL";
    }
    return exit.last_errors.empty() ? fmt::format("exit code {}", exit.code) : exit.last_errors;
}

void warn_of_failures(Crew& crew, const std::map<std::string, Slots>& slots_by_cause) {
    for (const auto& [cause, slots] : slots_by_cause) {
        const std::string others =
            slots.size() > 1 ? " and " + counted(slots.size() - 1, "other slot") : "";
        crew.warn(
            fmt::format("the probe failed on {}{} ({}); such a slot is scored like the slowest "
                        "that was measured",
                        crew.cluster().label(slots.front()), others, cause));
    }
}

}  // namespace

IdVector<SlotId, std::optional<ProbeRates>> probe_slots(Crew& crew) {
    const Cluster& cluster = crew.cluster();
    for (const SlotId slot : cluster.slots.ids()) {
        crew.start_rank(slot, probe_plan(cluster, slot), false);
    }

    IdVector<SlotId, ProbeRates> heard(cluster.slots.size());
    IdVector<SlotId, std::optional<ProbeRates>> rates(cluster.slots.size());
    std::map<std::string, Slots> failures;
    Time deadline = crew.now() + probe_timeout;
    for (std::size_t running = cluster.slots.size(); running > 0;) {
        for (const RankNews& news : crew.listen(deadline)) {
            if (const auto* reported = std::get_if<Reported>(&news)) {
                note_rates(*reported, heard[reported->slot]);
            }
            const auto* ended = std::get_if<RankEnded>(&news);
            if (ended == nullptr) continue;
            --running;
            const ProbeRates& found = heard[ended->slot];
            if (std::isnormal(found.flops_per_second) && std::isnormal(found.bytes_per_second)) {
                rates[ended->slot] = found;
            } else {
                failures[cause_of_failure(ended->exit)].push_back(ended->slot);
            }
        }
        if (deadline != never && (crew.now() >= deadline || crew.stop_request())) {
            for (const SlotId slot : cluster.slots.ids()) crew.stop_rank(slot, 0);
            deadline = never;
        }
    }
    if (!crew.stop_request()) warn_of_failures(crew, failures);
    return rates;
}

}  // namespace berth
