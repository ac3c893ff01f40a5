#include "analysis/costs/live_ledger.hpp"

#include <cmath>

#include <fmt/format.h>

#include "analysis/pricing/devices.hpp"
#include "base/overloaded.hpp"

namespace berth::analysis {
namespace {

/// A supervisor tells of its rank's CPU time once a second.
constexpr Seconds cpu_use_delay = 1.2;

/// A meter's window is closed after 30 s, whether or not it has answered.
constexpr Seconds last_reading_within = 35;

template <typename Id, typename RowType>
void put(IdVector<Id, RowType>& rows, Id id, const RowType& row) {
    while (!rows.has(id)) rows.add({});
    rows[id] = row;
}

}  // namespace

LiveLedger::LiveLedger(const Tariff& tariff, const Cluster& cluster, Detail detail)
    : tariff_(&tariff),
      limits_(power_limits_of(cluster)),
      detail_(detail),
      ledger_({}, 0, {}, tariff) {}

void LiveLedger::add(const record::Row& row) {
    const auto keep_for_jobs = [&] {
        if (detail_ == Detail::jobs) unapplied_.push_back(row);
    };
    std::visit(
        Overloaded{
            [&](const record::SlotRow& slot) {
                has_new_hardware_ |= !slots_.has(slot.slot);
                put(slots_, slot.slot, slot);
            },
            [&](const record::MeterRow& meter) { add_meter(meter); },
            [&](const record::EnergyRow& reading) { readings_.push_back(reading_of(reading)); },
            [&](const record::AttemptRow& /*attempt*/) { keep_for_jobs(); },
            [&](const record::PlacementRow& /*placement*/) { keep_for_jobs(); },
            [&](const record::CpuUseRow& /*use*/) { unapplied_.push_back(row); },
            [](const auto& /*says nothing of energy*/) {},
        },
        row);
}

void LiveLedger::add_meter(const record::MeterRow& meter) {
    has_new_hardware_ |= !meters_.has(meter.meter) || !is_described(meters_[meter.meter]);
    put(meters_, meter.meter, meter);
    if (!has_new_hardware_) ledger_.set_idle_watts(meter.meter, meter.idle_watts);
}

void LiveLedger::apply(const record::Row& row) {
    if (const auto* use = std::get_if<record::CpuUseRow>(&row)) {
        ledger_.add_cpu_use(use->slot, {use->start, use->end}, use->cpu_seconds);
    } else if (const auto* attempt = std::get_if<record::AttemptRow>(&row)) {
        attempt_start_ = attempt->start;  // its placements follow it
    } else if (const auto* placement = std::get_if<record::PlacementRow>(&row)) {
        const std::pair key(placement->of, placement->slot);
        if (std::isnan(placement->end)) {
            tenants_[key] = {placement->of.job, ledger_.hold(placement->slot, attempt_start_)};
        } else if (const auto tenant = tenants_.find(key); tenant != tenants_.end()) {
            ledger_.release(placement->slot, placement->end);
            tenant->second.end = placement->end;
        }
    }
}

Footprint LiveLedger::settle(Time now, const OnCharge& on_charge) {
    if (std::exchange(has_new_hardware_, false)) {
        ledger_.describe(scopes_of(meters_, slots_, limits_), slots_.size());
        gaps_.expect(meters_.size(), now);
    }
    for (const record::Row& row : std::exchange(unapplied_, {})) apply(row);
    Footprint added = charge_readings(now);
    if (now != never) added += charge_silences(now);
    if (on_charge && added.energy_kwh > 0) pass_on(now, on_charge);
    return added;
}

Footprint LiveLedger::charge(MeterId meter, const std::optional<MeterReading>& reading) {
    if (reading) {
        return tariff_->footprint_of(to_joules(ledger_.charge(*reading).held), reading->interval);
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
        const MeterScope& meter = ledger_.meters()[reading.meter];
        const bool needs_cpu_use = detail_ == Detail::jobs || meter.is_held_by_cpu_time();
        if (needs_cpu_use && reading.interval.end + cpu_use_delay > now) {
            readings_.push_back(reading);
        } else {
            added += charge(reading.meter, gaps_.fill(meter, reading));
        }
    }
    return added;
}

Footprint LiveLedger::charge_silences(Time now) {
    Footprint added;
    for (const MeterId id : meters_.ids()) {
        const Seconds silence = now - gaps_.read_to(id);
        if (silence <= longest_meter_silence || !is_described(meters_[id])) continue;
        const auto estimate = gaps_.advance(ledger_.meters()[id], id, now - cpu_use_delay);
        // A meter that cannot be estimated may yet cover its silence with its next reading.
        if (estimate || silence > last_reading_within) added += charge(id, estimate);
    }
    return added;
}

void LiveLedger::pass_on(Time now, const OnCharge& on_charge) {
    for (auto& [key, tenant] : tenants_) {
        const Account& account = ledger_.accounts()[tenant.account];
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
