// A site's settings, made into rates and prices, each with its source in words.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/pricing/site.hpp"
#include "policies/accounting/footprint.hpp"

namespace berth::analysis {

struct Assumption {
    std::string subject;
    std::string text;
};

struct Pricing {
    /// For energy that is drawn within `span`. Throws InputError.
    Pricing(const Site& site, const Interval& span);

    Tariff tariff;
    std::vector<CloudPrice> cloud_prices;
    std::optional<Embodied> embodied;
    std::string per = "run";
    bool counts_purchases = false;  ///< The intensity deducts purchased renewables; SCI may not.

    bool is_carbon_bare = false;  ///< The intensity is a number with no source but the user.

    std::string pue_source;
    std::string carbon_source;
    std::string fallback_source;
    std::string price_source;
    std::vector<std::string> warnings;

    /// Names the first time within `interval` that a file does not cover, and says what to do.
    [[nodiscard]] std::optional<std::string> describe_gap(const Interval& interval) const;

    /// The rates and methods that gave that footprint, in words.
    [[nodiscard]] std::vector<Assumption> assumptions(const Footprint& footprint) const;

    /// Grams a kWh, weighted by when the energy was drawn.
    [[nodiscard]] double effective_intensity(const Footprint& footprint) const;
    [[nodiscard]] double effective_price(const Footprint& footprint) const;
};

}  // namespace berth::analysis
