#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/costs/row_ledger.hpp"

namespace berth::analysis {

/// Charges a live run's energy by the report's own rules, with estimates for what is missing.
class LiveLedger {
public:
    /// The run's total is known sooner than its jobs' parts, which wait for their CPU times.
    enum class Detail : std::uint8_t { total, jobs };

    /// Called when a job has drawn that much more energy.
    using OnCharge = std::function<void(JobId, double joules, const Footprint&)>;

    /// The tariff must outlive the ledger.
    LiveLedger(const Tariff& tariff, const Cluster& cluster, Detail detail);

    /// Takes each row of the leg, but for provisional ones, with the record's ids.
    void add(const record::Row& row);

    /// Charges the readings that need not wait any longer; with `never`, all. Returns what they
    /// add to the run's total.
    Footprint settle(Time now, const OnCharge& on_charge = {});

    /// The time for which missing energy has been estimated, summed over meters.
    [[nodiscard]] Seconds estimated_seconds() const { return rows_.gaps().estimated_seconds(); }

    /// Names a meter whose missing energy could not be estimated, if there has been one.
    [[nodiscard]] const std::optional<std::string>& fault() const { return fault_; }

private:
    struct Tenant {
        JobId job{};
        std::size_t account = 0;
        Time end = never;
        Account passed_on;
    };

    void add_meter(const record::MeterRow& meter);
    void apply(const record::Row& row);
    void follow(const record::AttemptRow& attempt);
    [[nodiscard]] Footprint charge(MeterId meter, const std::optional<MeterReading>& reading);
    [[nodiscard]] Footprint charge_readings(Time now);
    [[nodiscard]] Footprint charge_silences(Time now);
    void pass_on(Time now, const OnCharge& on_charge);

    PowerLimits limits_;
    Detail detail_;
    IdVector<SlotId, record::SlotRow> slots_;
    IdVector<MeterId, record::MeterRow> meters_;
    bool has_new_hardware_ = false;
    std::vector<record::Row> unapplied_;
    std::vector<MeterReading> readings_;
    RowLedger rows_;
    std::optional<std::string> fault_;
    Time attempt_start_ = 0;
    std::map<JobId, double> fractions_;  ///< Of the jobs that ask for less than a slot.
    std::map<std::pair<record::RankId, SlotId>, Tenant> tenants_;
};

/// Names a GPU whose energy could be neither read nor estimated, if there is one.
[[nodiscard]] std::optional<std::string> unmeterable_gpu(const Cluster& cluster);

}  // namespace berth::analysis
