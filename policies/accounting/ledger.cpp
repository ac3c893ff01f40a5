#include "policies/accounting/ledger.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace berth {

Energy Account::total() const {
    Energy sum = gpu;
    return sum += host;
}

Account& Account::operator+=(const Account& other) {
    gpu += other.gpu;
    host += other.host;
    footprint += other.footprint;
    return *this;
}

Seconds Ledger::SlotHistory::cpu_seconds_in(const Interval& interval, const Portion* tenant) const {
    auto use = std::ranges::partition_point(
        cpu_use, [&](const CpuUse& earlier) { return earlier.interval.end <= interval.start; });
    Seconds sum = 0;
    for (; use != cpu_use.end() && use->first_start < interval.end; ++use) {
        const Seconds both = use->interval.within(interval).length();
        if (both <= 0) continue;
        const Seconds part = use->cpu_seconds * both / use->interval.length();
        if (tenant == nullptr || use->job == tenant->job) {
            sum += part;
        } else if (!use->job) {
            sum += part * (tenant->slot_seconds / tenant->held.length());
        }
    }
    return sum;
}

Ledger::Ledger(IdVector<MeterId, MeterScope> meters, std::size_t slot_count,
               const std::vector<Holding>& holdings, const Tariff& tariff)
    : tenancies_(slot_count, holdings), tariff_(&tariff), accounts_(holdings.size()) {
    describe(std::move(meters), slot_count);
}

void Ledger::describe(IdVector<MeterId, MeterScope> meters, std::size_t slot_count) {
    meters_ = std::move(meters);
    while (charged_to_.size() < meters_.size()) charged_to_.add(-never);
    while (slots_.size() < slot_count) slots_.add({});
    tenancies_.grow_to(slot_count);
    for (SlotHistory& slot : slots_) slot.cpu_meters.clear();
    for (const MeterId meter : meters_.ids()) {
        if (!meters_[meter].follows_cpu_time) continue;
        for (const auto& [slot, share] : meters_[meter].shares) {
            slots_[slot].cpu_meters.push_back(meter);
        }
    }
}

std::size_t Ledger::hold(const Holding& holding) {
    accounts_.emplace_back();
    return tenancies_.add(holding);
}

void Ledger::release(SlotId slot, std::size_t account, Time end) {
    tenancies_.end(slot, account, end);
}

void Ledger::set_idle_watts(MeterId meter, double watts) {
    if (std::isfinite(watts)) meters_[meter].idle_watts = watts;
}

void Ledger::add_cpu_use(SlotId slot, Interval interval, Seconds cpu_seconds,
                         std::optional<JobId> job) {
    SlotHistory& history = slots_[slot];
    Time wanted_from = never;
    for (const MeterId meter : history.cpu_meters) {
        wanted_from = std::min(wanted_from, charged_to_[meter]);
    }
    while (!history.cpu_use.empty() && history.cpu_use.front().interval.end <= wanted_from) {
        history.cpu_use.pop_front();
    }
    std::deque<CpuUse>& uses = history.cpu_use;
    std::size_t place = uses.size();
    while (place > 0 && uses[place - 1].interval.end > interval.end) --place;
    const Time first_start =
        place < uses.size() ? std::min(interval.start, uses[place].first_start) : interval.start;
    uses.insert(uses.begin() + static_cast<std::ptrdiff_t>(place),
                {interval, cpu_seconds, first_start, job});
    while (place > 0 && uses[place - 1].first_start > first_start) {
        uses[--place].first_start = first_start;
    }
}

HeldPart Ledger::held_part_of(const MeterReading& reading) const {
    const MeterScope& meter = meters_[reading.meter];
    Seconds own_cpu_seconds = 0;
    if (meter.is_held_by_cpu_time()) {
        for (const auto& [slot, share] : meter.shares) {
            own_cpu_seconds += slots_[slot].cpu_seconds_in(reading.interval);
        }
    }
    return held_part(meter, reading, own_cpu_seconds);
}

void Ledger::use_tariff(const Tariff& tariff) {
    if (std::exchange(tariff_, &tariff) != &tariff) period_ = {};
}

Charged Ledger::charge(const MeterReading& reading) {
    charged_to_[reading.meter] = reading.interval.end;
    if (reading.source == ReadingSource::missing) {
        note_missing(reading);
        return {};
    }
    // The reading is cut, in proportion to time, wherever a rate changes.
    Charged charged;
    for (MeterReading rest = reading;;) {
        const Time start = rest.interval.start;
        if (start < period_.interval.start || start >= period_.interval.end) {
            period_ = tariff_->period_at(start);
        }
        if (rest.interval.end <= period_.interval.end) {
            charge_in_period(rest, charged);
            return charged;
        }

        MeterReading piece = rest;
        piece.interval.end = period_.interval.end;
        const double share = piece.interval.length() / rest.interval.length();
        piece.energy = static_cast<Microjoules>(static_cast<double>(rest.energy) * share);
        piece.busy_seconds *= share;
        charge_in_period(piece, charged);
        rest.interval.start = piece.interval.end;
        rest.energy -= piece.energy;
        rest.busy_seconds -= piece.busy_seconds;
    }
}

void Ledger::find_claims(const MeterScope& meter, const Interval& interval) {
    claims_.clear();
    claimants_.clear();
    for (const auto& [id, share] : meter.shares) {
        const SlotHistory& slot = slots_[id];
        const double per_second = share / interval.length();
        for (const Portion& tenant : tenancies_.divide(id, interval)) {
            claims_.push_back(
                {per_second * tenant.slot_seconds,
                 meter.follows_cpu_time ? slot.cpu_seconds_in(tenant.held, &tenant) : 0});
            claimants_.push_back({&accounts_[tenant.holding], tenant.shared_seconds > 0});
        }
    }
}

void Ledger::note_missing(const MeterReading& reading) {
    constexpr double rounding = 1e-9;
    const MeterScope& meter = meters_[reading.meter];
    const auto part = meter.is_gpu ? &Account::gpu : &Account::host;
    find_claims(meter, reading.interval);
    double unreserved = 1;
    for (std::size_t i = 0; i < claims_.size(); ++i) {
        (claimants_[i].account->*part).missing_seconds +=
            claims_[i].reserved * reading.interval.length();
        unreserved -= claims_[i].reserved;
    }
    if (unreserved > rounding) {
        (unallocated_.*part).missing_seconds += unreserved * reading.interval.length();
    }
    if (!meter.is_wholly_held()) (not_held_.*part).missing_seconds += reading.interval.length();
}

void Ledger::charge_in_period(const MeterReading& reading, Charged& charged) {
    const MeterScope& meter = meters_[reading.meter];
    const HeldPart held = held_part_of(reading);
    find_claims(meter, reading.interval);
    const Split& split = meter.follows_cpu_time ? splitter_.by_activity(held.energy, held.baseline,
                                                                        held.busy_seconds, claims_)
                                                : splitter_.by_reservation(held.energy, claims_);

    // Nothing measures what one user of a shared GPU drew, or one tenant of a node.
    const bool is_shared = !meter.is_wholly_held() || (meter.is_gpu && meter.shares.size() > 1);
    const auto part = meter.is_gpu ? &Account::gpu : &Account::host;
    const bool is_measured = reading.source != ReadingSource::estimated && !is_shared;
    const auto add = [&](Account& account, Microjoules energy, bool is_divided = false) {
        if (energy == 0) return;
        (account.*part).*(is_measured && !is_divided ? &Energy::measured : &Energy::estimated) +=
            energy;
        if (is_measured && is_divided) divided_ += energy;
        account.footprint += period_.per_joule.times(to_joules(energy));
    };
    for (std::size_t i = 0; i < claims_.size(); ++i) {
        add(*claimants_[i].account, split.claims[i], meter.is_gpu && claimants_[i].had_neighbour);
    }
    add(unallocated_, split.unallocated);
    add(other_, split.other);
    add(not_held_, reading.energy - held.energy);
    charged.held += held.energy;
    charged.to_holdings += held.energy - split.unallocated - split.other;
}

}  // namespace berth
