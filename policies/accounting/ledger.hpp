// Charges a run's meter readings to the ranks that held the hardware at the time, and prices them
// at that time's rates. Ranks plus idle equal the readings, to the microjoule.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "policies/accounting/footprint.hpp"
#include "policies/accounting/split.hpp"
#include "policies/core/ids.hpp"

namespace berth {

/// Which slots draw power through a meter, and what share of its hardware each one is.
struct MeterScope {
    bool is_gpu = false;
    bool follows_cpu_time = false;  ///< Above its idle power. Otherwise all follows reservation.
    std::optional<double> idle_watts;
    std::vector<std::pair<SlotId, double>> shares;
};

struct MeterReading {
    MeterId meter{};
    Interval interval;
    Microjoules energy = 0;
    ReadingSource source{};
    Seconds busy_seconds = 0;  ///< CPU time that all processes used under the meter.
};

/// One rank's time on one slot.
struct Holding {
    SlotId slot{};
    Interval interval;
};

struct Account {
    Energy gpu;
    Energy host;  ///< Processors, memory and the rest of the node.
    Footprint footprint;

    [[nodiscard]] Energy total() const;
    Account& operator+=(const Account& other);
};

/// Readings stream through it, each meter's in order of time, so its memory does not grow with
/// the length of the run.
class Ledger {
public:
    /// A slot's holdings must not overlap. The tariff must outlive the ledger.
    Ledger(IdVector<MeterId, MeterScope> meters, std::size_t slot_count,
           const std::vector<Holding>& holdings, const Tariff& tariff);

    /// For a live run: one more holding, which lasts until its slot is released. Returns its
    /// account.
    std::size_t hold(SlotId slot, Time start);
    void release(SlotId slot, Time end);

    /// As it becomes known; one that is not a number is passed over.
    void set_idle_watts(MeterId meter, double watts);

    /// Each slot's in order of time, and before the readings that it overlaps.
    void add_cpu_use(SlotId slot, Interval interval, Seconds cpu_seconds);

    /// Returns how much of it went to holdings.
    Microjoules charge(const MeterReading& reading);

    /// In the order in which the holdings were given.
    [[nodiscard]] const std::vector<Account>& accounts() const { return accounts_; }
    [[nodiscard]] const Account& unallocated() const { return unallocated_; }
    [[nodiscard]] const Account& other() const { return other_; }

private:
    struct Tenancy {
        Interval interval;
        std::size_t account = 0;
    };
    struct CpuUse {
        Interval interval;
        Seconds cpu_seconds = 0;
    };
    struct SlotHistory {
        std::vector<Tenancy> tenancies;
        std::deque<CpuUse> cpu_use;
        std::vector<MeterId> cpu_meters;

        [[nodiscard]] Seconds cpu_seconds_in(const Interval& interval) const;
    };

    void find_claims(const MeterScope& meter, const Interval& interval);
    void note_missing(const MeterReading& reading);
    Microjoules charge_in_period(const MeterReading& reading);

    IdVector<MeterId, MeterScope> meters_;
    IdVector<MeterId, Time> charged_to_;
    IdVector<SlotId, SlotHistory> slots_;
    const Tariff* tariff_;
    Tariff::Period period_;
    std::vector<Account> accounts_;
    Account unallocated_;
    Account other_;

    Splitter splitter_;
    std::vector<Claim> claims_;
    std::vector<Account*> claimants_;
};

}  // namespace berth
