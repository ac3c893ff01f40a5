#pragma once

#include <string>
#include <string_view>

namespace berth {

inline constexpr std::string_view default_carbon = "World";

struct GridIntensity {
    double grams_per_kwh = 0;
    std::string basis;  ///< Where the figure comes from; empty for one that was given as such.
};

/// `carbon` is an intensity, with or without a unit, or a country's ISO code or English name. A
/// country's figure is that of `year`, or else of the latest year before it. Throws InputError.
[[nodiscard]] GridIntensity grid_intensity(std::string_view carbon, int year);

void require_known_carbon(std::string_view carbon);

}  // namespace berth
