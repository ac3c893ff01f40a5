// The built-in yearly intensities of countries' grids.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/suggest.hpp"

namespace berth::analysis {

struct CountryIntensity {
    double grams_per_kwh = 0;
    std::string source;
};

/// `country` is an ISO code or an English name. The figure is that of `year`, or else of the
/// latest year before it.
[[nodiscard]] std::optional<CountryIntensity> country_intensity(std::string_view country, int year);

[[nodiscard]] Words country_names();

}  // namespace berth::analysis
