#include "policies/accounting/ledger.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace berth {
namespace {

/// Visits the entries that overlap `interval`, out of some that follow one another in time.
void for_overlapping(const auto& entries, const Interval& interval, const auto& visit) {
    auto entry = std::ranges::partition_point(
        entries, [&](const auto& earlier) { return earlier.interval.end <= interval.start; });
    for (; entry != entries.end() && entry->interval.start < interval.end; ++entry) {
        if (const Interval both = entry->interval.within(interval); both.length() > 0) {
            visit(*entry, both);
        }
    }
}

}  // namespace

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

Seconds Ledger::SlotHistory::cpu_seconds_in(const Interval& interval) const {
    Seconds sum = 0;
    for_overlapping(cpu_use, interval, [&](const CpuUse& use, const Interval& both) {
        sum += use.cpu_seconds * both.length() / use.interval.length();
    });
    return sum;
}

Ledger::Ledger(IdVector<MeterId, MeterScope> meters, std::size_t slot_count,
               const std::vector<Holding>& holdings, const Tariff& tariff)
    : tariff_(&tariff), accounts_(holdings.size()) {
    describe(std::move(meters), slot_count);
    for (std::size_t i = 0; i < holdings.size(); ++i) {
        if (holdings[i].interval.length() <= 0) continue;
        slots_[holdings[i].slot].tenancies.push_back({holdings[i].interval, i});
    }
    for (SlotHistory& slot : slots_) {
        std::ranges::sort(slot.tenancies, {},
                          [](const Tenancy& one) { return one.interval.start; });
    }
}

void Ledger::describe(IdVector<MeterId, MeterScope> meters, std::size_t slot_count) {
    meters_ = std::move(meters);
    while (charged_to_.size() < meters_.size()) charged_to_.add(-never);
    while (slots_.size() < slot_count) slots_.add({});
    for (SlotHistory& slot : slots_) slot.cpu_meters.clear();
    for (const MeterId meter : meters_.ids()) {
        if (!meters_[meter].follows_cpu_time) continue;
        for (const auto& [slot, share] : meters_[meter].shares) {
            slots_[slot].cpu_meters.push_back(meter);
        }
    }
}

std::size_t Ledger::hold(SlotId slot, Time start) {
    release(slot, start);
    slots_[slot].tenancies.push_back({{start, never}, accounts_.size()});
    accounts_.emplace_back();
    return accounts_.size() - 1;
}

void Ledger::release(SlotId slot, Time end) {
    if (slots_[slot].tenancies.empty()) return;
    Interval& last = slots_[slot].tenancies.back().interval;
    last.end = std::clamp(end, last.start, last.end);
}

void Ledger::set_idle_watts(MeterId meter, double watts) {
    if (std::isfinite(watts)) meters_[meter].idle_watts = watts;
}

void Ledger::add_cpu_use(SlotId slot, Interval interval, Seconds cpu_seconds) {
    SlotHistory& history = slots_[slot];
    Time wanted_from = never;
    for (const MeterId meter : history.cpu_meters) {
        wanted_from = std::min(wanted_from, charged_to_[meter]);
    }
    while (!history.cpu_use.empty() && history.cpu_use.front().interval.end <= wanted_from) {
        history.cpu_use.pop_front();
    }
    history.cpu_use.push_back({interval, cpu_seconds});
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
        for_overlapping(
            slot.tenancies, interval, [&](const Tenancy& tenancy, const Interval& held) {
                claims_.push_back({per_second * held.length(),
                                   meter.follows_cpu_time ? slot.cpu_seconds_in(held) : 0});
                claimants_.push_back(&accounts_[tenancy.account]);
            });
    }
}

void Ledger::note_missing(const MeterReading& reading) {
    constexpr double rounding = 1e-9;
    const MeterScope& meter = meters_[reading.meter];
    const auto part = meter.is_gpu ? &Account::gpu : &Account::host;
    find_claims(meter, reading.interval);
    double unreserved = 1;
    for (std::size_t i = 0; i < claims_.size(); ++i) {
        (claimants_[i]->*part).missing_seconds += claims_[i].reserved * reading.interval.length();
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
    const auto kind = reading.source == ReadingSource::estimated || is_shared ? &Energy::estimated
                                                                              : &Energy::measured;
    const auto add = [&](Account& account, Microjoules energy) {
        if (energy == 0) return;
        (account.*part).*kind += energy;
        account.footprint += period_.per_joule.times(to_joules(energy));
    };
    for (std::size_t i = 0; i < claims_.size(); ++i) add(*claimants_[i], split.claims[i]);
    add(unallocated_, split.unallocated);
    add(other_, split.other);
    add(not_held_, reading.energy - held.energy);
    charged.held += held.energy;
    charged.to_holdings += held.energy - split.unallocated - split.other;
}

}  // namespace berth
