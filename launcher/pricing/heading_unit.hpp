#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "launcher/pricing/series.hpp"

namespace berth {

/// In lower case, with "CO₂" as "co2".
[[nodiscard]] std::string plain_heading(std::string_view heading);

struct HeadingUnit {
    double size = 1;  ///< In grams or dollars a kWh.
    bool is_stated = false;
};

/// From a heading such as "Intensity (lb CO2/MWh)" or "usd_per_kwh". Nothing if it states a unit
/// that is not known.
[[nodiscard]] std::optional<HeadingUnit> unit_in_heading(std::string_view heading,
                                                         Quantity quantity);

}  // namespace berth
