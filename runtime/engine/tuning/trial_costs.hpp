#pragma once

#include <map>
#include <optional>
#include <string>

#include "analysis/costs/live_ledger.hpp"
#include "analysis/pricing/pricing.hpp"
#include "policies/tuning/study.hpp"
#include "runtime/jobs/report_line.hpp"

namespace berth::runtime {

/// Charges a study for its trials as they run, in the study's unit of cost.
class TrialCosts {
public:
    /// Throws InputError if costs in that unit could not be known. The study, the cluster and the
    /// pricing must outlive this object.
    TrialCosts(std::string unit, Study& study, const Cluster& cluster,
               const analysis::Pricing& pricing, Time now);

    /// Whether the unit is a key that the trials report, with the sum so far.
    [[nodiscard]] bool is_reported() const { return !ledger_ && per_second_.empty(); }

    void add(const record::Row& row);
    void start(TrialId trial, const Slots& slots, Time now);
    void on_report(TrialId trial, const ReportLine& line);
    void end(TrialId trial, Time now);

    /// Charges the study up to `now`, or as near to it as the meters allow.
    void settle(Time now, const std::map<JobId, TrialId>& trials);

private:
    struct Rent {
        Slots slots;
        Time charged_to = 0;
    };

    /// A slot's cost is divided equally among the trials on it.
    void charge(TrialId trial, Rent& held, Time now);
    void charge_those_on(const Slots& slots, Time now);

    std::string unit_;
    Study* study_;
    IdVector<SlotId, double> per_second_;  ///< Empty unless the unit is seconds or rent.
    std::optional<analysis::LiveLedger> ledger_;
    std::map<TrialId, Rent> rents_;
    std::map<SlotId, std::vector<TrialId>> tenants_;
};

}  // namespace berth::runtime
