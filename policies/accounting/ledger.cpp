#include "policies/accounting/ledger.hpp"

#include <algorithm>
#include <span>

namespace berth {
namespace {

/// The entries that overlap `interval`, out of some that follow one another in time.
template <typename Entry>
std::span<const Entry> overlapping(const std::vector<Entry>& entries, const Interval& interval) {
    const auto first = std::partition_point(
        entries.begin(), entries.end(),
        [&](const Entry& entry) { return entry.interval.end <= interval.start; });
    const auto last = std::partition_point(first, entries.end(), [&](const Entry& entry) {
        return entry.interval.start < interval.end;
    });
    return {first, last};
}

}  // namespace

Interval Interval::within(const Interval& other) const {
    const Time from = std::max(start, other.start);
    return {from, std::max(from, std::min(end, other.end))};
}

Energy Account::total() const {
    Energy sum = gpu;
    return sum += host;
}

Account& Account::operator+=(const Account& other) {
    gpu += other.gpu;
    host += other.host;
    return *this;
}

Seconds Ledger::SlotHistory::cpu_seconds_in(const Interval& interval) const {
    Seconds sum = 0;
    for (const CpuUse& use : overlapping(cpu_use, interval)) {
        sum += use.cpu_seconds * use.interval.within(interval).length() / use.interval.length();
    }
    return sum;
}

Ledger::Ledger(IdVector<MeterId, MeterScope> meters, std::size_t slot_count, std::size_t job_count)
    : meters_(std::move(meters)), slots_(slot_count), jobs_(job_count) {}

void Ledger::add_holding(JobId job, SlotId slot, Interval interval) {
    slots_[slot].holdings.push_back({interval, job});
}

void Ledger::add_cpu_use(SlotId slot, Interval interval, Seconds cpu_seconds) {
    if (interval.length() > 0) slots_[slot].cpu_use.push_back({interval, cpu_seconds});
}

void Ledger::charge(const MeterReading& reading) {
    const MeterScope& meter = meters_[reading.meter];
    const Seconds length = reading.interval.length();

    std::vector<Claim> claims;
    std::vector<JobId> claimants;
    std::vector<Seconds> held_seconds;
    for (const auto& [slot, share] : meter.shares) {
        for (const Holding& holding : overlapping(slots_[slot].holdings, reading.interval)) {
            const Interval held = holding.interval.within(reading.interval);
            if (held.length() <= 0) continue;
            claims.push_back({share * held.length() / length, slots_[slot].cpu_seconds_in(held)});
            claimants.push_back(holding.job);
            held_seconds.push_back(held.length());
        }
    }

    const auto part = meter.is_gpu ? &Account::gpu : &Account::host;
    if (reading.source == ReadingSource::missing) {
        for (std::size_t i = 0; i < claims.size(); ++i) {
            (jobs_[claimants[i]].*part).missing_seconds += held_seconds[i];
        }
        (unallocated_.*part).missing_seconds += length;
        return;
    }

    const Microjoules baseline = from_watts(meter.idle_watts.value_or(0), length);
    const Split split =
        meter.is_gpu ? split_by_reservation(reading.energy, claims)
                     : split_by_activity(reading.energy, baseline, reading.busy_seconds, claims);

    // Nothing measures what one slice of a GPU drew.
    const bool sliced = meter.is_gpu && std::ranges::any_of(meter.shares, [](const auto& slot) {
                            return slot.second < 1;
                        });
    const auto kind = reading.source == ReadingSource::estimated || sliced ? &Energy::estimated
                                                                           : &Energy::measured;
    for (std::size_t i = 0; i < claims.size(); ++i) {
        (jobs_[claimants[i]].*part).*kind += split.claims[i];
    }
    (unallocated_.*part).*kind += split.unallocated;
    (other_.*part).*kind += split.other;
}

}  // namespace berth
