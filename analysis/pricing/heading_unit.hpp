#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "analysis/pricing/doubts.hpp"

namespace berth::analysis {

/// The heading in lower case, with "CO₂" as "co2".
[[nodiscard]] std::string plain_heading(std::string_view heading);

/// Whether the plain heading holds one of `alternatives`, which are between bars.
[[nodiscard]] bool mentions(std::string_view heading, std::string_view alternatives);

/// The plain heading, with "pounds of CO2 per megawatt hour" as "lb co2 per mwh", and the like.
[[nodiscard]] std::string with_unit_symbols(std::string_view heading, Quantity quantity);

struct HeadingUnit {
    double size = 1;  ///< The unit in grams or dollars a kWh.
    bool is_stated = false;
};

/// The unit in a heading such as "Intensity (lb CO2/MWh)" or "usd_per_kwh". Nothing if the heading
/// states a unit that is not known.
[[nodiscard]] std::optional<HeadingUnit> unit_in_heading(std::string_view heading,
                                                         Quantity quantity);

/// Whether the heading speaks of another currency, or of money or shares where grams are wanted.
[[nodiscard]] bool names_something_else(std::string_view heading, Quantity quantity);

struct WrittenPrice {
    double usd_per_kwh = 0;
    bool has_unit = false;
};

/// The price in "0.12", "12 cents/kWh" or "$120/MWh". Nothing for any other text.
[[nodiscard]] std::optional<WrittenPrice> parse_price(std::string_view text);

}  // namespace berth::analysis
