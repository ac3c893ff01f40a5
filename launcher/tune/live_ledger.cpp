#include "launcher/tune/live_ledger.hpp"

#include <cmath>

#include "runtime/base/overloaded.hpp"

namespace berth {
namespace {

/// A keeper tells of its rank's CPU time once a second.
constexpr Seconds delay = 1.2;

/// A meter that has not been heard for this long is taken to be missing.
constexpr Seconds last_reading_within = 35;

template <typename RowType>
void put(std::vector<RowType>& rows, std::size_t place, const RowType& row) {
    rows.resize(std::max(rows.size(), place + 1));
    rows[place] = row;
}

}  // namespace

void LiveLedger::add(const Row& row) {
    std::visit(Overloaded{
                   [&](const SlotRow& slot) { put(slots_, index_of(slot.slot), slot); },
                   [&](const MeterRow& meter) {
                       put(meters_, index_of(meter.meter), meter);
                       unapplied_.push_back(row);
                   },
                   [&](const EnergyRow& reading) { readings_.push_back(reading); },
                   [&](const AttemptRow& /*attempt*/) { unapplied_.push_back(row); },
                   [&](const PlacementRow& /*placement*/) { unapplied_.push_back(row); },
                   [&](const CpuUseRow& /*use*/) { unapplied_.push_back(row); },
                   [](const auto& /*says nothing of energy*/) {},
               },
               row);
}

void LiveLedger::apply(Ledger& ledger, const Row& row) {
    if (const auto* use = std::get_if<CpuUseRow>(&row)) {
        ledger.add_cpu_use(use->slot, {use->start, use->end}, use->cpu_seconds);
    } else if (const auto* attempt = std::get_if<AttemptRow>(&row)) {
        attempt_start_ = attempt->start;  // its placements follow it
    } else if (const auto* meter = std::get_if<MeterRow>(&row);
               meter != nullptr && index_of(meter->meter) < meters_in_ledger_) {
        ledger.set_idle_watts(meter->meter, meter->idle_watts);
    } else if (const auto* placement = std::get_if<PlacementRow>(&row)) {
        const std::pair key(placement->of, placement->slot);
        if (std::isnan(placement->end)) {
            tenants_[key] = {placement->of.job, ledger.hold(placement->slot, attempt_start_)};
        } else if (const auto tenant = tenants_.find(key); tenant != tenants_.end()) {
            ledger.release(placement->slot, placement->end);
            tenant->second.end = placement->end;
        }
    }
}

void LiveLedger::settle(Time now, const OnCharge& on_charge) {
    if (readings_.empty() || readings_.front().end + delay > now) return;
    if (!ledger_) {
        meters_in_ledger_ = meters_.size();
        ledger_.emplace(
            scopes_of(IdVector<MeterId, MeterRow>(meters_), IdVector<SlotId, SlotRow>(slots_)),
            slots_.size(), std::vector<Holding>(), *tariff_);
    }
    Ledger& ledger = *ledger_;
    for (const Row& row : std::exchange(unapplied_, {})) apply(ledger, row);
    for (; !readings_.empty() && readings_.front().end + delay <= now; readings_.pop_front()) {
        if (index_of(readings_.front().meter) < meters_in_ledger_) {
            ledger.charge(reading_of(readings_.front()));
        }
    }
    for (auto& [key, tenant] : tenants_) {
        const Account& account = ledger.accounts()[tenant.account];
        Footprint added = account.footprint;
        added += tenant.passed_on.footprint.times(-1);
        const Microjoules energy = account.total().total() - tenant.passed_on.total().total();
        if (energy > 0) on_charge(tenant.job, to_joules(energy), added);
        tenant.passed_on = account;
    }
    std::erase_if(tenants_,
                  [&](const auto& entry) { return entry.second.end + last_reading_within < now; });
}

}  // namespace berth
