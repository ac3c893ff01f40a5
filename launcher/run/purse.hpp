#pragma once

#include <optional>
#include <string>

#include "launcher/pricing/pricing.hpp"
#include "policies/accounting/budget.hpp"
#include "policies/cluster/cluster.hpp"

namespace berth {

/// A run's budget, over all its legs, as its readings come in.
class Purse {
public:
    /// `earlier` is the run's folder, if it has earlier legs. Throws InputError if what is spent
    /// could not be known.
    Purse(const std::vector<Allowance>& allowances, const Site& site, const Pricing& pricing,
          const Cluster& cluster, const std::optional<std::filesystem::path>& earlier, Time now);

    void add(const Row& row);

    /// Why the run must stop, if it must.
    [[nodiscard]] std::optional<std::string> reason_to_stop(Time now) const;

private:
    Budget budget_;
};

[[nodiscard]] bool stopped_for_its_budget(const RunRow& leg);

}  // namespace berth
