// A run's measurements with prices and carbon applied, and every assumption that went into them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launcher/input/carbon.hpp"
#include "launcher/input/site.hpp"
#include "launcher/report/run_summary.hpp"
#include "policies/accounting/footprint.hpp"

namespace berth {

struct Charge {
    Seconds seconds = 0;
    Account energy;
    Footprint footprint;
    std::optional<CloudCost> cloud;  ///< None if some device has no price.

    Charge& operator+=(const Charge& other);
};

struct Assumption {
    std::string subject;
    std::string text;
};

struct Bill {
    RunSummary summary;
    Tariff tariff;
    std::vector<Assumption> assumptions;
    IdVector<JobId, Charge> jobs;
    Charge idle;
    Charge total;  ///< Its cloud cost is that of every slot for the whole run, busy or not.
};

/// `overrides` are from the command line, and win over the run's own [site].
[[nodiscard]] Bill make_bill(RunSummary summary, const Site& overrides);

/// Requires at least one bill.
[[nodiscard]] Charge sum_over(std::span<const Bill> bills, Charge Bill::* part);

}  // namespace berth
