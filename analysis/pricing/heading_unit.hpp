#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "analysis/pricing/doubts.hpp"

namespace berth::analysis {

/// In lower case, with "CO₂" as "co2".
[[nodiscard]] std::string plain_heading(std::string_view heading);

/// Whether its plain form holds one of `alternatives`, which are between bars.
[[nodiscard]] bool mentions(std::string_view heading, std::string_view alternatives);

/// Its plain form, with "pounds of CO2 per megawatt hour" as "lb co2 per mwh", and the like.
[[nodiscard]] std::string with_unit_symbols(std::string_view heading, Quantity quantity);

struct HeadingUnit {
    double size = 1;  ///< In grams or dollars a kWh.
    bool is_stated = false;
};

/// From a heading such as "Intensity (lb CO2/MWh)" or "usd_per_kwh". Nothing if it states a unit
/// that is not known.
[[nodiscard]] std::optional<HeadingUnit> unit_in_heading(std::string_view heading,
                                                         Quantity quantity);

/// Whether it speaks of another currency, or of money or shares where grams are wanted.
[[nodiscard]] bool names_something_else(std::string_view heading, Quantity quantity);

struct WrittenPrice {
    double usd_per_kwh = 0;
    bool has_unit = false;
};

/// From "0.12", "12 cents/kWh" or "$120/MWh". Nothing for any other text.
[[nodiscard]] std::optional<WrittenPrice> parse_price(std::string_view text);

}  // namespace berth::analysis
