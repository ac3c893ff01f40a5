#include "analysis/costs/row_ledger.hpp"

#include <algorithm>
#include <cmath>

namespace berth::analysis {

RowLedger::RowLedger(const Tariff& tariff, std::size_t slot_count,
                     const std::vector<Holding>& holdings)
    : tariff_(&tariff), ledger_({}, slot_count, holdings, tariff), slot_count_(slot_count) {}

void RowLedger::describe(const IdVector<MeterId, record::MeterRow>& meters,
                         const IdVector<SlotId, record::SlotRow>& slots, const PowerLimits& limits,
                         Time start) {
    slot_count_ = slots.size();
    ledger_.describe(scopes_of(meters, slots, limits), slot_count_);
    gaps_.expect(meters.size(), start);
    is_described_ = {};
    for (const record::MeterRow& meter : meters) is_described_.add(is_described(meter));
}

void RowLedger::use_tariff(const Tariff& tariff) {
    tariff_ = &tariff;
    ledger_.use_tariff(tariff);
}

bool RowLedger::add_cpu_use(const record::CpuUseRow& row) {
    if (index_of(row.slot) >= slot_count_ || row.cpu_seconds < 0 ||
        !std::isfinite(row.cpu_seconds + row.end - row.start)) {
        return false;
    }
    ledger_.add_cpu_use(row.slot, {row.start, row.end}, row.cpu_seconds,
                        row.job < 0
                            ? std::nullopt
                            : std::optional(id_at<JobId>(static_cast<std::size_t>(row.job))));
    return true;
}

std::optional<MeterReading> RowLedger::fill(const MeterReading& reading) {
    return gaps_.fill(ledger_.meters()[reading.meter], reading);
}

Footprint RowLedger::footprint_of(const MeterReading& reading) const {
    return tariff_->footprint_of(to_joules(ledger_.held_part_of(reading).energy), reading.interval);
}

std::optional<Interval> RowLedger::silence_of(MeterId meter, const Interval& within) const {
    const Interval silence{std::max(gaps_.read_to(meter), within.start), within.end};
    if (!is_described_[meter] || !(silence.length() > longest_meter_silence)) return std::nullopt;
    return silence;
}

bool is_sound(const record::EnergyRow& row) {
    return std::isfinite(row.end - row.start) && row.end >= row.start &&
           (row.microjoules >= 0 || row.source == ReadingSource::missing);
}

}  // namespace berth::analysis
