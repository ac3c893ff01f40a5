// A slot that is far slower than the rest may cost more than the work that it does.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/advice/advisers.hpp"
#include "analysis/advice/smaller_allocation.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

constexpr double least_lag = 1.3;
/// Slots within this factor of the slowest go with it.
constexpr double as_slow = 1.15;

/// Each slot's slowdown for this run's own mix of work, over that of the best slot of its kind.
IdVector<SlotId, double> lags_of(const WhatIf& what_if) {
    const SimulatedHardware& hardware = what_if.replay().hardware();
    IdVector<ClassId, Seconds> work(hardware.scores.size());
    for (const SimulatedJob& job : what_if.as_it_was().jobs) {
        work[job.request.job_class] += job.work;
    }
    IdVector<SlotId, double> lags(hardware.cluster.slots.size());
    const bool has_gpus = hardware.cluster.has_gpus();
    double best = never;
    for (const SlotId slot : lags.ids()) {
        if (hardware.cluster.slots[slot].gpu.has_value() != has_gpus) continue;
        for (const ClassId id : work.ids()) lags[slot] += work[id] * hardware.scores[id].of[slot];
        best = std::min(best, lags[slot]);
    }
    for (double& lag : lags) lag = best > 0 ? lag / best : 0;
    return lags;
}

/// A slot's number need not be its index in CUDA, but its UUID always names it.
std::string visible_gpus_line(const Cluster& cluster, const Slots& kept) {
    std::vector<std::string> uuids;
    bool is_amd = false;
    for (const SlotId id : kept) {
        const std::optional<Gpu>& gpu = cluster.slots[id].gpu;
        if (!gpu) continue;
        uuids.push_back(on_one_line(gpu->uuid));
        is_amd = gpu->vendor == GpuVendor::amd;
    }
    return fmt::format("export {}_VISIBLE_DEVICES={}", is_amd ? "ROCR" : "CUDA",
                       fmt::join(uuids, ","));
}

}  // namespace

std::optional<Advice> advise_slow_slot(WhatIf& what_if) {
    const Cluster& cluster = what_if.as_it_was().cluster;
    const IdVector<SlotId, double> lags = lags_of(what_if);
    const double worst = std::ranges::max(lags);
    if (!(worst >= least_lag)) return std::nullopt;

    Slots slow;
    Slots kept;
    IdVector<NodeId, bool> is_node_kept(cluster.nodes.size(), true);
    std::vector<std::string> excluded;
    for (const SlotId id : lags.ids()) {
        const bool is_slow = lags[id] * as_slow >= worst;
        (is_slow ? slow : kept).push_back(id);
        const NodeId node = cluster.slots[id].node;
        if (!is_slow || !is_node_kept[node]) continue;
        is_node_kept[node] = false;
        excluded.push_back(on_one_line(cluster.nodes[node].name));
    }
    // One environment serves all nodes, so among several a slot can be left out only with its node.
    const bool is_by_node = cluster.nodes.size() > 1;
    if (is_by_node) kept = slots_of_nodes(cluster, is_node_kept);
    const auto saving = what_if.saving_of(on_slots(what_if, kept));
    if (!saving || !is_worthwhile(*saving, what_if.whole())) return std::nullopt;

    Advice advice{
        fmt::format("Drop {}, where these jobs take {:.1f} times as long as on the best slot. "
                    "Start the run with",
                    on_one_line(slot_ranges(cluster, slow)), worst),
        {},
        *saving};
    if (is_by_node) {
        advice.lines = {fmt::format("#SBATCH --nodes={} --exclude={}",
                                    cluster.nodes.size() - excluded.size(),
                                    fmt::join(excluded, ","))};
    } else {
        advice.lines = {cluster.has_gpus() ? visible_gpus_line(cluster, kept)
                                           : mpirun_line(what_if, kept)};
    }
    return advice;
}

}  // namespace berth::analysis
