// The record's rows as calls on the energy ledger. A report and a live budget both go through this,
// so they count the same energy, and the same estimates for what is missing.
#pragma once

#include <optional>
#include <vector>

#include "analysis/costs/scopes.hpp"
#include "policies/accounting/gap_filler.hpp"
#include "policies/accounting/ledger.hpp"

namespace berth::analysis {

class RowLedger {
public:
    /// A live run adds its holdings to `ledger()` as they start. The tariff must outlive this.
    RowLedger(const Tariff& tariff, std::size_t slot_count, const std::vector<Holding>& holdings);

    /// Takes all the meters and slots so far. New meters are expected to read from `start` on.
    void describe(const IdVector<MeterId, record::MeterRow>& meters,
                  const IdVector<SlotId, record::SlotRow>& slots, const PowerLimits& limits,
                  Time start);
    void use_tariff(const Tariff& tariff);

    /// Passes over a row that makes no sense, and returns whether it took it.
    bool add_cpu_use(const record::CpuUseRow& row);

    /// What a budget counts for a reading: the reading itself, or an estimate if it is missing.
    /// Nothing if there can be no estimate. Takes each meter's readings once, in order of time.
    [[nodiscard]] std::optional<MeterReading> fill(const MeterReading& reading);

    /// The footprint of the run's own part of a reading that is not yet charged.
    [[nodiscard]] Footprint footprint_of(const MeterReading& reading) const;

    /// The end of `within` for which a meter has given no reading, if that is too long for a meter
    /// that works.
    [[nodiscard]] std::optional<Interval> silence_of(MeterId meter, const Interval& within) const;

    [[nodiscard]] Ledger& ledger() { return ledger_; }
    [[nodiscard]] GapFiller& gaps() { return gaps_; }
    [[nodiscard]] const GapFiller& gaps() const { return gaps_; }

private:
    const Tariff* tariff_;
    Ledger ledger_;
    GapFiller gaps_;
    std::size_t slot_count_;
    IdVector<MeterId, bool> is_described_;
};

/// Whether a reading has a length and an energy that can be charged.
[[nodiscard]] bool is_sound(const record::EnergyRow& row);

/// Workers describe their meters and slots in any order, so the ids in between are left blank.
template <typename Id, typename RowType>
void put_at(IdVector<Id, RowType>& rows, Id id, const RowType& row) {
    while (!rows.has(id)) rows.add({});
    rows[id] = row;
}

}  // namespace berth::analysis
