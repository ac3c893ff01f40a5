// The record's meters and readings, as the ledger takes them.
#pragma once

#include <map>
#include <string>

#include "policies/accounting/meter_scope.hpp"
#include "policies/cluster/cluster.hpp"
#include "record/rows/rows.hpp"

namespace berth::analysis {

/// GPUs' power limits in watts, by the board's UUID. The record does not hold them, but a live run
/// knows them.
using PowerLimits = std::map<std::string, double>;

[[nodiscard]] PowerLimits power_limits_of(const Cluster& cluster);

/// A GPU is rated at its limit, or else by its name.
[[nodiscard]] IdVector<MeterId, MeterScope> scopes_of(
    const IdVector<MeterId, record::MeterRow>& meters,
    const IdVector<SlotId, record::SlotRow>& slots, const PowerLimits& limits = {});

[[nodiscard]] MeterReading reading_of(const record::EnergyRow& row);

/// Whether the row stands in for memory that has no meter, and so covers only what the run holds.
[[nodiscard]] bool is_memory_estimate(const record::MeterRow& meter);

/// False for an id that was kept for a worker which never described its meters.
[[nodiscard]] inline bool is_described(const record::MeterRow& meter) {
    return !meter.node.empty();
}

}  // namespace berth::analysis
