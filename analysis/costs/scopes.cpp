#include "analysis/costs/scopes.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/pricing/devices.hpp"
#include "policies/accounting/dram_power.hpp"

namespace berth::analysis {
namespace {

/// Assumed only where a memory meter has never read anything. General-purpose servers have it.
constexpr double usual_gigabytes_per_thread = 4;

struct MeteredNode {
    std::vector<const record::SlotRow*> slots;
    std::map<record::MeterKind, int> meter_counts;
    std::optional<MeterId> rest;
};

const record::SlotRow* first_on_board(const record::MeterRow& meter, const MeteredNode& node) {
    const auto slot = std::ranges::find(node.slots, meter.identity, &record::SlotRow::board_uuid);
    return slot != node.slots.end() && (*slot)->is_gpu() ? *slot : nullptr;
}

/// A GPU that is no slot's goes by threads, as the node's own meters do.
void share_among_slots(const record::MeterRow& meter, const MeteredNode& node, MeterScope& scope) {
    const bool is_board = first_on_board(meter, node) != nullptr;
    double held = 0;
    for (const record::SlotRow* slot : node.slots) {
        if (is_board && slot->board_uuid != meter.identity) continue;
        const double part = is_board ? slot->board_share : slot->cpu_threads;
        if (!std::isfinite(part) || part <= 0) continue;
        scope.shares.emplace_back(slot->slot, part);
        held += part;
    }
    for (auto& [slot, share] : scope.shares) share /= held;

    // Seven sevenths may not quite make one.
    constexpr double nearly_all = 1 - 1e-6;
    const double whole = is_board ? 1 : scope.threads;
    if (held > 0 && held < nearly_all * whole && !is_memory_estimate(meter)) {
        scope.held = held / whole;
    }
}

/// Each socket's meter lists all the threads of the node.
std::optional<RatedPower> host_rating(const record::MeterRow& meter, const MeteredNode& node,
                                      double threads) {
    const double sockets = node.meter_counts.at(meter.kind);
    if (meter.kind == record::MeterKind::dram) {
        return RatedPower{dram_watts_per_gigabyte * usual_gigabytes_per_thread * threads / sockets};
    }
    if (meter.kind != record::MeterKind::cpu) return std::nullopt;
    constexpr CpuPowerModel model;
    return RatedPower{model.idle_watts_per_thread * threads / sockets,
                      (model.busy_watts_per_thread - model.idle_watts_per_thread) / sockets};
}

MeterScope scope_of(const record::MeterRow& meter, const MeteredNode& node) {
    const bool is_host_part =
        meter.kind == record::MeterKind::cpu || meter.kind == record::MeterKind::dram;
    MeterScope scope{.is_gpu = meter.kind == record::MeterKind::gpu,
                     .follows_cpu_time = is_host_part && !is_memory_estimate(meter),
                     .threads = std::isfinite(meter.cpu_threads) ? meter.cpu_threads : 0};
    if (std::isfinite(meter.idle_watts)) scope.idle_watts = meter.idle_watts;
    if (meter.kind != record::MeterKind::rest) scope.rest_of_node = node.rest;
    scope.rated = host_rating(meter, node, scope.threads);
    share_among_slots(meter, node, scope);
    return scope;
}

}  // namespace

PowerLimits power_limits_of(const Cluster& cluster) {
    PowerLimits limits;
    for (const Slot& slot : cluster.slots) {
        if (const auto& gpu = slot.gpu; gpu && gpu->limit_watts > 0 && gpu->board_share > 0) {
            limits[gpu->board_uuid] = gpu->limit_watts / gpu->board_share;
        }
    }
    return limits;
}

IdVector<MeterId, MeterScope> scopes_of(const IdVector<MeterId, record::MeterRow>& meters,
                                        const IdVector<SlotId, record::SlotRow>& slots,
                                        const PowerLimits& limits) {
    std::map<std::pair<LegId, std::string_view>, MeteredNode> nodes;
    std::map<std::string_view, std::optional<double>> ratings;
    for (const record::SlotRow& slot : slots) {
        nodes[{slot.leg, slot.node}].slots.push_back(&slot);
        if (!ratings.contains(slot.device)) ratings[slot.device] = rated_watts(slot.device);
    }
    for (const MeterId id : meters.ids()) {
        MeteredNode& node = nodes[{meters[id].leg, meters[id].node}];
        ++node.meter_counts[meters[id].kind];
        if (meters[id].kind == record::MeterKind::rest) node.rest = id;
    }

    IdVector<MeterId, MeterScope> scopes;
    for (const record::MeterRow& meter : meters) {
        const MeteredNode& node = nodes.at({meter.leg, meter.node});
        MeterScope scope = scope_of(meter, node);
        if (const auto limit = limits.find(meter.identity); limit != limits.end()) {
            scope.rated = RatedPower{limit->second};
        } else if (const record::SlotRow* gpu = first_on_board(meter, node)) {
            if (const auto watts = ratings.at(gpu->device)) scope.rated = RatedPower{*watts};
        }
        scopes.add(std::move(scope));
    }
    return scopes;
}

MeterReading reading_of(const record::EnergyRow& row) {
    return {row.meter,
            {row.start, row.end},
            row.microjoules,
            row.source,
            std::isfinite(row.busy_seconds) ? row.busy_seconds : 0};
}

bool is_memory_estimate(const record::MeterRow& meter) {
    return meter.kind == record::MeterKind::dram && meter.method.starts_with("memory estimate");
}

}  // namespace berth::analysis
