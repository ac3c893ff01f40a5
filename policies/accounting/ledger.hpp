// Charges a run's meter readings to the ranks that held the hardware at the time, and prices them
// at that time's rates. Ranks, idle and what the run does not hold equal the readings, to the
// microjoule.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "policies/accounting/footprint.hpp"
#include "policies/accounting/meter_scope.hpp"
#include "policies/accounting/split.hpp"
#include "policies/accounting/tenancies.hpp"
#include "policies/core/ids.hpp"

namespace berth {

struct Account {
    Energy gpu;
    Energy host;  ///< Processors, memory and the rest of the node.
    Footprint footprint;

    [[nodiscard]] Energy total() const;
    Account& operator+=(const Account& other);
};

/// How much of a reading is the run's.
struct Charged {
    Microjoules held = 0;
    Microjoules to_holdings = 0;  ///< The part of `held` that went to ranks.
};

/// Readings stream through the ledger, each meter's in order of time, so its memory does not grow
/// with the length of the run.
class Ledger {
public:
    /// The tariff must outlive the ledger.
    Ledger(IdVector<MeterId, MeterScope> meters, std::size_t slot_count,
           const std::vector<Holding>& holdings, const Tariff& tariff);

    /// Replaces the list of meters, which grows in a live run as the workers register theirs.
    void describe(IdVector<MeterId, MeterScope> meters, std::size_t slot_count);

    /// Adds a holding to a live run, which ends `never` until it is released. Returns the index of
    /// the holding's account.
    std::size_t hold(const Holding& holding);
    void release(SlotId slot, std::size_t account, Time end);

    /// Sets a meter's idle power once that is known. NaN is ignored.
    void set_idle_watts(MeterId meter, double watts);

    /// CPU use must come before the readings that it overlaps. With no `job`, it is divided among
    /// the slot's tenants as the slot is.
    void add_cpu_use(SlotId slot, Interval interval, Seconds cpu_seconds,
                     std::optional<JobId> job = {});

    /// Prices the readings from here on by another tariff, which must also outlive the ledger.
    void use_tariff(const Tariff& tariff);

    Charged charge(const MeterReading& reading);

    /// The run's part of a reading that is not yet charged.
    [[nodiscard]] HeldPart held_part_of(const MeterReading& reading) const;

    [[nodiscard]] const IdVector<MeterId, MeterScope>& meters() const { return meters_; }

    /// One account for each holding, in the order in which the holdings were given.
    [[nodiscard]] const std::vector<Account>& accounts() const { return accounts_; }
    [[nodiscard]] std::vector<Account> take_accounts() { return std::move(accounts_); }
    [[nodiscard]] const Account& unallocated() const { return unallocated_; }
    [[nodiscard]] const Account& other() const { return other_; }
    [[nodiscard]] const Account& not_held() const { return not_held_; }

    /// The GPU energy that was measured, but that the accounts call estimated, as tenants shared
    /// it.
    [[nodiscard]] Microjoules divided() const { return divided_; }

private:
    struct CpuUse {
        Interval interval;
        Seconds cpu_seconds = 0;
        Time first_start = 0;  ///< Of this use and all later ones, which tenants' uses overlap.
        std::optional<JobId> job;
    };
    struct Claimant {
        Account* account = nullptr;
        bool had_neighbour = false;
    };
    struct SlotHistory {
        std::deque<CpuUse> cpu_use;  ///< In order of their ends.
        std::vector<MeterId> cpu_meters;

        /// That of one tenant, or else of them all.
        [[nodiscard]] Seconds cpu_seconds_in(const Interval& interval,
                                             const Portion* tenant = nullptr) const;
    };

    void find_claims(const MeterScope& meter, const Interval& interval);
    void note_missing(const MeterReading& reading);
    void charge_in_period(const MeterReading& reading, Charged& charged);

    IdVector<MeterId, MeterScope> meters_;
    IdVector<MeterId, Time> charged_to_;
    IdVector<SlotId, SlotHistory> slots_;
    Tenancies tenancies_;
    const Tariff* tariff_;
    Tariff::Period period_;
    std::vector<Account> accounts_;
    Account unallocated_;
    Account other_;
    Account not_held_;
    Microjoules divided_ = 0;

    Splitter splitter_;
    std::vector<Claim> claims_;
    std::vector<Claimant> claimants_;
};

}  // namespace berth
