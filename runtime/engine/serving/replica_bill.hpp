#pragma once

#include "analysis/costs/live_ledger.hpp"
#include "runtime/serving/token_meter.hpp"

namespace berth::runtime {

/// Charges the replicas' energy to their variants and devices as the service runs, for /metrics.
class ReplicaBill {
public:
    /// The tariff must outlive the bill.
    ReplicaBill(const Tariff& tariff, const Cluster& cluster)
        : ledger_(tariff, cluster, analysis::LiveLedger::Detail::jobs) {}

    void add(const record::Row& row) {
        if (const auto* replica = std::get_if<record::ReplicaRow>(&row)) {
            groups_[replica->job] = {replica->variant, replica->device};
        }
        ledger_.add(row);
    }

    void settle(Time now, TokenMeter& meter) {
        ledger_.settle(now, [&](JobId job, double joules, const Footprint& footprint) {
            const auto found = groups_.find(job);
            if (found == groups_.end()) return;
            meter.note_cost(found->second, {joules, footprint.electricity_usd, footprint.co2_kg});
        });
    }

private:
    analysis::LiveLedger ledger_;
    std::map<JobId, TokenMeter::Group> groups_;
};

}  // namespace berth::runtime
