#pragma once

#include <optional>
#include <string>

#include "analysis/costs/live_ledger.hpp"
#include "analysis/pricing/pricing.hpp"
#include "policies/accounting/budget.hpp"
#include "policies/cluster/cluster.hpp"

namespace berth::launcher {

/// A run's budget, over all its legs, as its readings come in. It counts what the run holds, and
/// an estimate of any energy that is missing.
class Purse {
public:
    /// `earlier` is the run's folder, if it has earlier legs. Throws InputError if what is spent
    /// could not be known. The pricing must outlive it.
    Purse(const std::vector<Allowance>& allowances, const analysis::Site& site,
          const analysis::Pricing& pricing, const Cluster& cluster,
          const std::optional<std::filesystem::path>& earlier, Time now);

    void add(const record::Row& row);

    /// Why the run must stop, if it must.
    [[nodiscard]] std::optional<std::string> reason_to_stop(Time now);

private:
    [[nodiscard]] std::string what_became_of(const Allowance& allowance, Time now) const;

    Budget budget_;
    std::optional<analysis::LiveLedger> ledger_;  ///< If any allowance depends on energy.
    Seconds missed_earlier_ = 0;
    Time settle_at_ = 0;
};

[[nodiscard]] bool stopped_for_its_budget(const record::RunRow& leg);

}  // namespace berth::launcher
