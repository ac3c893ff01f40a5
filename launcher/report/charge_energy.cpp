#include "launcher/report/charge_energy.hpp"

#include <algorithm>
#include <cmath>

namespace berth {
namespace {

constexpr double most_bins = 600;

/// CPU use is read this far ahead of the energy, since the workers' rows arrive out of step.
constexpr Seconds lookahead = 60;

MeterScope scope_of(const MeterRow& meter, const Slots& on_its_node,
                    const IdVector<SlotId, SlotRow>& slots) {
    MeterScope scope{
        .is_gpu = meter.kind == MeterKind::gpu,
        .follows_cpu_time = meter.kind == MeterKind::cpu || meter.kind == MeterKind::dram};
    if (std::isfinite(meter.idle_watts)) scope.idle_watts = meter.idle_watts;
    for (const SlotId id : on_its_node) {
        const SlotRow& slot = slots[id];
        // A GPU that is no slot's has threads, as the node's own meters do.
        const double share = slot.board_uuid == meter.identity
                                 ? slot.board_share
                                 : slot.cpu_threads / meter.cpu_threads;
        if (std::isfinite(share) && share > 0) scope.shares.emplace_back(id, share);
    }
    return scope;
}

/// A worker may have been killed before it described its meters, which leaves gaps in the ids.
IdVector<MeterId, MeterRow> read_meters(const RecordReader& record) {
    constexpr std::size_t most_meters = 1'000'000;
    std::vector<MeterRow> meters;
    record.for_each<MeterRow>([&](MeterRow row) {
        if (index_of(row.meter) >= most_meters) record.reject("a meter's number is too high");
        meters.resize(std::max(meters.size(), index_of(row.meter) + 1));
        meters[index_of(row.meter)] = std::move(row);
    });
    return IdVector<MeterId, MeterRow>(std::move(meters));
}

std::vector<Holding> holdings_of(const RunSummary& run) {
    std::vector<Holding> holdings;
    for (const JobSummary& job : run.jobs) {
        for (const RankSummary& rank : job.ranks) holdings.push_back({rank.slot, rank.held});
    }
    return holdings;
}

PowerCurve empty_curve(const Interval& span) {
    constexpr Seconds finest = 0.1;
    const double count = std::clamp(std::floor(span.length() / finest), 1.0, most_bins);
    return {span.start, std::max(span.length() / count, 1e-3),
            std::vector<PowerCurve::Bin>(static_cast<std::size_t>(count))};
}

bool is_sound(const EnergyRow& row) {
    return std::isfinite(row.end - row.start) && row.end >= row.start &&
           (row.microjoules >= 0 || row.source == ReadingSource::missing);
}

}  // namespace

IdVector<MeterId, MeterScope> scopes_of(const IdVector<MeterId, MeterRow>& meters,
                                        const IdVector<SlotId, SlotRow>& slots) {
    std::map<std::pair<LegId, std::string>, Slots> by_node;
    for (const SlotId id : slots.ids()) by_node[{slots[id].leg, slots[id].node}].push_back(id);
    IdVector<MeterId, MeterScope> scopes;
    for (const MeterRow& meter : meters) {
        scopes.add(scope_of(meter, by_node[{meter.leg, meter.node}], slots));
    }
    return scopes;
}

MeterReading reading_of(const EnergyRow& row) {
    return {row.meter,
            {row.start, row.end},
            row.microjoules,
            row.source,
            std::isfinite(row.busy_seconds) ? row.busy_seconds : 0};
}

void PowerCurve::add(const Interval& interval, const Bin& energy) {
    const double first = std::clamp((interval.start - start) / step, 0.0, most_bins);
    for (auto bin = static_cast<std::size_t>(first); bin < bins.size(); ++bin) {
        const Interval part = interval_of(bin);
        if (part.start >= interval.end || interval.length() <= 0) return;
        const double share = part.within(interval).length() / interval.length();
        bins[bin].job_joules += share * energy.job_joules;
        bins[bin].idle_joules += share * energy.idle_joules;
    }
}

RunEnergy charge_energy(const RecordReader& record, const RunSummary& run, const Tariff& tariff) {
    RunEnergy energy{.meters = read_meters(record), .power = empty_curve(run.span())};
    Ledger ledger(scopes_of(energy.meters, run.slots), run.slots.size(), holdings_of(run), tariff);

    std::size_t cpu_rows_read = 0;
    Time cpu_use_known_to = -never;
    const auto add_cpu_use = [&](const CpuUseRow& row) {
        std::ignore = referred_to(record, run.slots, row.slot);
        if (!std::isfinite(row.cpu_seconds + row.end - row.start) || row.cpu_seconds < 0) return;
        ledger.add_cpu_use(row.slot, {row.start, row.end}, row.cpu_seconds);
        cpu_use_known_to = row.start - lookahead;
    };
    record.for_each<EnergyRow>([&](const EnergyRow& row) {
        std::ignore = referred_to(record, energy.meters, row.meter);
        if (!is_sound(row)) record.reject("a reading has a negative length or energy");
        while (cpu_use_known_to < row.end) {
            const std::size_t count = record.for_some<CpuUseRow>(cpu_rows_read, add_cpu_use);
            cpu_rows_read += count;
            if (count == 0) cpu_use_known_to = never;
        }
        const MeterReading reading = reading_of(row);
        const Microjoules held = ledger.charge(reading);
        if (row.source == ReadingSource::missing) return;
        energy.power.add(reading.interval, {to_joules(held), to_joules(reading.energy - held)});
    });

    auto account = ledger.accounts().begin();
    for (const JobSummary& job : run.jobs) {
        const auto first = std::exchange(account, account + std::ssize(job.ranks));
        energy.ranks.add({first, account});
    }
    energy.unallocated = ledger.unallocated();
    energy.other = ledger.other();
    return energy;
}

}  // namespace berth
