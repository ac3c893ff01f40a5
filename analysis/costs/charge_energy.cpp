#include "analysis/costs/charge_energy.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/costs/row_ledger.hpp"

namespace berth::analysis {
namespace {

constexpr double most_bins = 600;

/// CPU use is read this far ahead of the energy, since the workers' rows arrive out of step.
constexpr Seconds lookahead = 60;

/// A GPU's counter moves ten times a second, so a shorter reading does not tell its power.
constexpr Seconds shortest_telling_reading = 0.5;

/// A worker may have been killed before it described its meters, which leaves gaps in the ids.
IdVector<MeterId, record::MeterRow> meters_by_id(const record::RecordReader& record,
                                                 const RunSummary& run) {
    constexpr std::size_t most_meters = 1'000'000;
    IdVector<MeterId, record::MeterRow> meters;
    for (const auto& [id, meter] : run.meters) {
        if (index_of(id) >= most_meters) record.reject("a meter's number is too high");
        std::ignore = referred_to(record, run.legs, meter.leg);
        put_at(meters, id, meter);
    }
    return meters;
}

PowerCurve empty_curve(const Interval& span) {
    constexpr Seconds finest = 0.1;
    const double count = std::clamp(std::floor(span.length() / finest), 1.0, most_bins);
    return {span.start, std::max(span.length() / count, 1e-3),
            std::vector<PowerCurve::Bin>(static_cast<std::size_t>(count))};
}

/// The last moment of each leg at which a job ran or a meter was read.
IdVector<LegId, Time> active_until(const RunSummary& run,
                                   const IdVector<MeterId, record::MeterRow>& meters,
                                   const GapFiller& gaps) {
    IdVector<LegId, Time> ends(run.legs.size(), -never);
    const auto note = [&](LegId leg, Time time) {
        if (ends.has(leg)) ends[leg] = std::fmax(ends[leg], std::fmin(time, run.legs[leg].end));
    };
    for (const MeterId id : meters.ids()) note(meters[id].leg, gaps.read_to(id));
    for (const JobSummary& job : run.jobs) {
        for (const RankSummary& rank : job.ranks) note(run.slots[rank.slot].leg, rank.held.end);
    }
    return ends;
}

/// A meter that hangs, or whose worker is lost, does not even record that its energy is missing.
std::vector<MeterReading> last_silences(const RunSummary& run,
                                        const IdVector<MeterId, record::MeterRow>& meters,
                                        const RowLedger& ledger) {
    const IdVector<LegId, Time> ends = active_until(run, meters, ledger.gaps());
    std::vector<MeterReading> silences;
    for (const MeterId id : meters.ids()) {
        const LegId leg = meters[id].leg;
        if (const auto silence = ledger.silence_of(id, {run.legs[leg].start, ends[leg]})) {
            silences.push_back({id, *silence, 0, ReadingSource::missing});
        }
    }
    return silences;
}

}  // namespace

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

RunEnergy charge_energy(const record::RecordReader& record, const RunSummary& run,
                        const RunPricing& pricing, const PowerLimits& limits) {
    RunEnergy energy{.meters = meters_by_id(record, run),
                     .legs = IdVector<LegId, Footprint>(run.legs.size()),
                     .power = empty_curve(run.span())};
    RowLedger rows(pricing.of(LegId{}).tariff, run.slots.size(), run.holdings());
    rows.describe(energy.meters, run.slots, limits, -never);
    Ledger& ledger = rows.ledger();
    energy.scopes = ledger.meters();
    energy.least_watts = IdVector<MeterId, double>(energy.meters.size(), unknown);
    const auto charge = [&](const MeterReading& reading) {
        const LegId leg = energy.meters[reading.meter].leg;
        const Tariff& tariff = pricing.of(leg).tariff;
        rows.use_tariff(tariff);
        const std::optional<MeterReading> filled = rows.fill(reading);
        if (reading.source == ReadingSource::missing) {
            energy.missing_estimate +=
                filled ? rows.footprint_of(*filled) : Footprint{}.times(unknown);
        } else if (reading.energy > 0 && reading.interval.length() >= shortest_telling_reading) {
            double& least = energy.least_watts[reading.meter];
            least = std::fmin(least, to_joules(reading.energy) / reading.interval.length());
        }
        const auto [held, to_jobs] = ledger.charge(reading);
        if (held != 0) energy.legs[leg] += tariff.footprint_of(to_joules(held), reading.interval);
        energy.power.add(reading.interval, {to_joules(to_jobs), to_joules(held - to_jobs)});
    };

    std::size_t cpu_rows_read = 0;
    Time cpu_use_known_to = -never;
    const auto add_cpu_use = [&](const record::CpuUseRow& row) {
        std::ignore = referred_to(record, run.slots, row.slot);
        if (rows.add_cpu_use(row)) cpu_use_known_to = row.start - lookahead;
    };
    record.for_each<record::EnergyRow>([&](const record::EnergyRow& row) {
        std::ignore = referred_to(record, energy.meters, row.meter);
        if (!is_sound(row)) record.reject("a reading has a negative length or energy");
        while (cpu_use_known_to < row.end) {
            const std::size_t count =
                record.for_some<record::CpuUseRow>(cpu_rows_read, add_cpu_use);
            cpu_rows_read += count;
            if (count == 0) cpu_use_known_to = never;
        }
        charge(reading_of(row));
    });
    for (const MeterReading& silence : last_silences(run, energy.meters, rows)) charge(silence);

    energy.first_ranks = IdVector<JobId, std::size_t>(run.jobs.size());
    for (std::size_t next = 0; const JobId id : run.jobs.ids()) {
        energy.first_ranks[id] = std::exchange(next, next + run.jobs[id].ranks.size());
    }
    energy.ranks = ledger.take_accounts();
    energy.unallocated = ledger.unallocated();
    energy.other = ledger.other();
    energy.not_held = ledger.not_held();
    energy.divided = ledger.divided();
    return energy;
}

}  // namespace berth::analysis
