#pragma once

#include <deque>
#include <functional>

#include "launcher/report/charge_energy.hpp"

namespace berth {

/// Charges a live run's energy to its jobs, by the report's own rules.
class LiveLedger {
public:
    /// The job has drawn that much more.
    using OnCharge = std::function<void(JobId, double joules, const Footprint&)>;

    /// The tariff must outlive it.
    explicit LiveLedger(const Tariff& tariff) : tariff_(&tariff) {}

    /// Each row of the leg, with the record's ids.
    void add(const Row& row);

    /// Charges the readings that are old enough for their CPU times to have come; with `never`,
    /// all.
    void settle(Time now, const OnCharge& on_charge);

private:
    struct Tenant {
        JobId job{};
        std::size_t account = 0;
        Time end = never;
        Account passed_on;
    };

    void apply(Ledger& ledger, const Row& row);

    const Tariff* tariff_;
    std::vector<SlotRow> slots_;
    std::vector<MeterRow> meters_;
    std::vector<Row> unapplied_;
    std::deque<EnergyRow> readings_;
    std::optional<Ledger> ledger_;
    std::size_t meters_in_ledger_ = 0;
    Time attempt_start_ = 0;
    std::map<std::pair<RankId, SlotId>, Tenant> tenants_;
};

}  // namespace berth
