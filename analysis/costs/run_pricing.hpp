// The rates and prices of a whole run, in which each leg has its own.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "analysis/costs/run_summary.hpp"
#include "analysis/pricing/pricing.hpp"

namespace berth::analysis {

/// Consecutive legs that are priced alike.
struct PricedLegs {
    IdRange<LegId> legs;
    Time start = 0;
    Pricing pricing;
    Footprint footprint;  ///< The part of the run's total that these legs drew.
};

class RunPricing {
public:
    /// `overrides` win over the settings of every leg. Throws InputError.
    RunPricing(const record::RecordReader& record, const RunSummary& run, const Site& overrides);

    /// At least one, in order.
    [[nodiscard]] const std::vector<PricedLegs>& parts() const { return parts_; }

    [[nodiscard]] const Pricing& of(LegId leg) const { return parts_[part_of(leg)].pricing; }
    [[nodiscard]] const Pricing& at(Time time) const;

    /// One score covers the whole run, so the last leg says what it is scored by.
    [[nodiscard]] const std::string& per() const { return parts_.back().pricing.per; }
    [[nodiscard]] bool counts_purchases() const;
    [[nodiscard]] bool has_embodied() const;

    /// Takes what each leg and the whole run drew, by which the figures below are weighted.
    void weigh(const IdVector<LegId, Footprint>& footprints, const Footprint& total);

    [[nodiscard]] double effective_pue() const;
    [[nodiscard]] double effective_intensity() const;
    [[nodiscard]] double effective_price() const;

    /// The assumptions of all parts, given in the parts' order, as one list. One that does not hold
    /// for the whole run names its legs.
    [[nodiscard]] std::vector<Assumption> merge(
        const std::vector<std::vector<Assumption>>& of_parts) const;

private:
    [[nodiscard]] std::size_t part_of(LegId leg) const;

    std::vector<PricedLegs> parts_;
};

}  // namespace berth::analysis
