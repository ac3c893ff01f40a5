#include "analysis/costs/live_ledger.hpp"

#include <cmath>

#include <fmt/format.h>

#include "analysis/costs/run_summary.hpp"
#include "analysis/pricing/devices.hpp"
#include "base/overloaded.hpp"

namespace berth::analysis {
namespace {

/// A supervisor reports its rank's CPU time once a second.
constexpr Seconds cpu_use_delay = 1.2;

/// A meter's window is closed after 30 s, whether or not it has answered.
constexpr Seconds last_reading_within = 35;

}  // namespace

LiveLedger::LiveLedger(const Tariff& tariff, const Cluster& cluster, Detail detail)
    : limits_(power_limits_of(cluster)), detail_(detail), rows_(tariff, 0, {}) {}

void LiveLedger::add(const record::Row& row) {
    const auto keep_for_jobs = [&] {
        if (detail_ == Detail::jobs) unapplied_.push_back(row);
    };
    std::visit(Overloaded{
                   [&](const record::SlotRow& slot) {
                       has_new_hardware_ |= !slots_.has(slot.slot);
                       put_at(slots_, slot.slot, slot);
                   },
                   [&](const record::MeterRow& meter) { add_meter(meter); },
                   [&](const record::EnergyRow& reading) {
                       if (is_sound(reading)) readings_.push_back(reading_of(reading));
                   },
                   [&](const record::JobRow& job) {
                       if (detail_ == Detail::jobs && fraction_of(job) < 1) {
                           fractions_[job.job] = job.fraction;
                       }
                   },
                   [&](const record::AttemptRow& /*attempt*/) { keep_for_jobs(); },
                   [&](const record::PlacementRow& /*placement*/) { keep_for_jobs(); },
                   [&](const record::CpuUseRow& /*use*/) { unapplied_.push_back(row); },
                   [](const auto& /*says nothing of energy*/) {},
               },
               row);
}

void LiveLedger::add_meter(const record::MeterRow& meter) {
    has_new_hardware_ |= !meters_.has(meter.meter) || !is_described(meters_[meter.meter]);
    put_at(meters_, meter.meter, meter);
    if (!has_new_hardware_) rows_.ledger().set_idle_watts(meter.meter, meter.idle_watts);
}

void LiveLedger::apply(const record::Row& row) {
    if (const auto* use = std::get_if<record::CpuUseRow>(&row)) rows_.add_cpu_use(*use);
    if (const auto* attempt = std::get_if<record::AttemptRow>(&row)) follow(*attempt);
    if (const auto* placement = std::get_if<record::PlacementRow>(&row)) {
        const std::pair key(placement->of, placement->slot);
        if (!std::isnan(placement->end) || tenants_.contains(key)) return;
        const JobId job = placement->of.job;
        const double fraction = fractions_.contains(job) ? fractions_.at(job) : 1;
        tenants_[key] = {
            job, rows_.ledger().hold({placement->slot, {attempt_start_, never}, job, fraction})};
    }
}

/// As in a report, a gang holds all its slots from its attempt's start to its end.
void LiveLedger::follow(const record::AttemptRow& attempt) {
    attempt_start_ = attempt.start;  // a new attempt's placements come next
    if (attempt.state == JobState::running) return;
    const record::RankId first_rank{attempt.job, attempt.attempt, 0};
    for (auto tenant = tenants_.lower_bound({first_rank, SlotId{}});
         tenant != tenants_.end() && tenant->second.job == attempt.job; ++tenant) {
        if (tenant->second.end != never) continue;
        rows_.ledger().release(tenant->first.second, tenant->second.account, attempt.end);
        tenant->second.end = attempt.end;
    }
}

Footprint LiveLedger::settle(Time now, const OnCharge& on_charge) {
    if (std::exchange(has_new_hardware_, false)) rows_.describe(meters_, slots_, limits_, now);
    for (const record::Row& row : std::exchange(unapplied_, {})) apply(row);
    Footprint added = charge_readings(now);
    if (now != never) added += charge_silences(now);
    if (on_charge && added.energy_kwh > 0) pass_on(now, on_charge);
    return added;
}

Footprint LiveLedger::charge(MeterId meter, const std::optional<MeterReading>& reading) {
    if (reading) {
        const Footprint added = rows_.footprint_of(*reading);
        rows_.ledger().charge(*reading);
        return added;
    }
    if (!fault_) {
        fault_ = fmt::format("the energy of {} on {} can be neither read nor estimated",
                             meters_[meter].identity, meters_[meter].node);
    }
    return {};
}

Footprint LiveLedger::charge_readings(Time now) {
    Footprint added;
    for (const MeterReading& reading : std::exchange(readings_, {})) {
        if (!meters_.has(reading.meter)) continue;
        const MeterScope& meter = rows_.ledger().meters()[reading.meter];
        const bool needs_cpu_use = detail_ == Detail::jobs || meter.is_held_by_cpu_time();
        if (needs_cpu_use && reading.interval.end + cpu_use_delay > now) {
            readings_.push_back(reading);
        } else {
            added += charge(reading.meter, rows_.fill(reading));
        }
    }
    return added;
}

Footprint LiveLedger::charge_silences(Time now) {
    Footprint added;
    for (const MeterId id : meters_.ids()) {
        const std::optional<Interval> silence = rows_.silence_of(id, {-never, now});
        if (!silence) continue;
        const auto estimate =
            rows_.gaps().advance(rows_.ledger().meters()[id], id, now - cpu_use_delay);
        // A meter that cannot be estimated may yet cover its silence with its next reading.
        if (estimate || silence->length() > last_reading_within) added += charge(id, estimate);
    }
    return added;
}

void LiveLedger::pass_on(Time now, const OnCharge& on_charge) {
    for (auto& [key, tenant] : tenants_) {
        const Account& account = rows_.ledger().accounts()[tenant.account];
        Footprint added = account.footprint;
        added += tenant.passed_on.footprint.times(-1);
        const Microjoules energy = account.total().total() - tenant.passed_on.total().total();
        if (energy > 0) on_charge(tenant.job, to_joules(energy), added);
        tenant.passed_on = account;
    }
    std::erase_if(tenants_,
                  [&](const auto& entry) { return entry.second.end + last_reading_within < now; });
}

std::optional<std::string> unmeterable_gpu(const Cluster& cluster) {
    for (const SlotId id : cluster.slots.ids()) {
        const std::optional<Gpu>& gpu = cluster.slots[id].gpu;
        if (gpu && gpu->resting_watts <= 0 && gpu->limit_watts <= 0 && !rated_watts(gpu->name)) {
            return fmt::format("{} ({}) tells neither its power nor its limit, and has no rating",
                               cluster.label(id), gpu->name);
        }
    }
    return std::nullopt;
}

}  // namespace berth::analysis
