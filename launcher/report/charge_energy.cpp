#include "launcher/report/charge_energy.hpp"

#include <algorithm>
#include <cmath>

namespace berth {
namespace {

MeterScope scope_of(const MeterRow& meter, const Slots& on_its_node,
                    const IdVector<SlotId, SlotRow>& slots) {
    MeterScope scope{.is_gpu = meter.kind == MeterKind::gpu};
    if (std::isfinite(meter.idle_watts)) scope.idle_watts = meter.idle_watts;
    for (const SlotId id : on_its_node) {
        const SlotRow& slot = slots[id];
        if (!scope.is_gpu) scope.shares.emplace_back(id, slot.cpu_threads / meter.cpu_threads);
        if (scope.is_gpu && slot.board_uuid == meter.identity) {
            scope.shares.emplace_back(id, slot.board_share);
        }
    }
    return scope;
}

IdVector<MeterId, MeterScope> scopes_of(const RunSummary& summary) {
    std::map<std::string, Slots> by_node;
    for (const SlotId slot : summary.slots.ids()) by_node[summary.slots[slot].node].push_back(slot);
    IdVector<MeterId, MeterScope> scopes;
    for (const MeterRow& meter : summary.meters) {
        scopes.add(scope_of(meter, by_node[meter.node], summary.slots));
    }
    return scopes;
}

/// A worker may have been killed before it described its meters, which leaves gaps in the ids.
IdVector<MeterId, MeterRow> read_meters(const RecordReader& record) {
    constexpr std::size_t most_meters = 10'000'000;
    std::vector<MeterRow> meters;
    record.for_each<MeterRow>([&](MeterRow row) {
        if (index_of(row.meter) >= most_meters) record.reject("a meter's number is too high");
        meters.resize(std::max(meters.size(), index_of(row.meter) + 1));
        meters[index_of(row.meter)] = std::move(row);
    });
    return IdVector<MeterId, MeterRow>(std::move(meters));
}

void add_holdings(const RunSummary& summary, Ledger& ledger) {
    std::vector<std::tuple<Time, Time, SlotId, JobId>> holdings;
    for (const JobId job : summary.jobs.ids()) {
        for (const auto& [slot, interval] : summary.jobs[job].holdings) {
            holdings.emplace_back(interval.start, interval.end, slot, job);
        }
    }
    std::ranges::sort(holdings);
    for (const auto& [start, end, slot, job] : holdings) {
        ledger.add_holding(job, slot, {start, end});
    }
}

}  // namespace

void charge_energy(const RecordReader& record, RunSummary& summary) {
    summary.meters = read_meters(record);
    Ledger ledger(scopes_of(summary), summary.slots.size(), summary.jobs.size());
    add_holdings(summary, ledger);
    record.for_each<CpuUseRow>([&](const CpuUseRow& row) {
        std::ignore = referred_to(record, summary.slots, row.slot);
        ledger.add_cpu_use(row.slot, {row.start, row.end}, row.cpu_seconds);
    });
    record.for_each<EnergyRow>([&](const EnergyRow& row) {
        std::ignore = referred_to(record, summary.meters, row.meter);
        ledger.charge({row.meter,
                       {row.start, row.end},
                       row.microjoules,
                       row.source,
                       std::fmax(row.busy_seconds, 0.0)});
    });

    summary.unallocated = ledger.unallocated();
    summary.other = ledger.other();
    summary.total = summary.unallocated;
    summary.total += summary.other;
    for (const JobId job : summary.jobs.ids()) {
        summary.jobs[job].energy = ledger.of(job);
        summary.total += ledger.of(job);
    }
}

}  // namespace berth
