// From joules to kWh, money and CO2e, by the method of Strubell, Ganesh and McCallum, "Energy and
// Policy Considerations for Deep Learning in NLP" (ACL 2019, arXiv 1906.02243):
//     kWh = PUE x joules / 3.6e6;   CO2e = kWh x grid intensity;   electricity = kWh x price
//     cloud = device-hours x price, from pre-emptible to on-demand
// A cloud price already pays for the power, so the two costs are alternatives and are never added.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "policies/accounting/rate.hpp"

namespace berth {

inline constexpr double joules_per_kwh = 3.6e6;
inline constexpr double grams_per_pound = 453.59237;

/// Carbon and money are NaN if some of the energy fell in a gap of their rate.
struct Footprint {
    double energy_kwh = 0;
    double co2_kg = 0;
    double electricity_usd = 0;
    double forecast_kwh = 0;  ///< The energy priced at a forecast intensity.
    double fallback_kwh = 0;  ///< The energy priced at the fallback intensity.

    Footprint& operator+=(const Footprint& other);
    [[nodiscard]] Footprint times(double factor) const;
};

struct Tariff {
    double pue = 1;
    Rate grams_co2_per_kwh;
    Rate usd_per_kwh;

    /// A time in which neither rate changes.
    struct Period {
        Interval interval;
        Footprint per_joule;
    };
    [[nodiscard]] Period period_at(Time time) const;

    /// The footprint of energy that the devices drew evenly over the interval.
    [[nodiscard]] Footprint footprint_of(double device_joules, const Interval& interval) const;
};

struct CloudCost {
    double low_usd = 0;
    double high_usd = 0;

    CloudCost& operator+=(const CloudCost& other);
};

struct CloudPrice {
    std::string device;
    CloudCost per_hour;
    std::string basis;  ///< The provider and the date of the price.

    [[nodiscard]] CloudCost of(Seconds device_seconds) const;
};

/// The carbon of making the hardware, spread over its life as in the Software Carbon Intensity
/// specification (ISO/IEC 21031:2024).
struct Embodied {
    double kg_per_slot = 0;
    Seconds life = 0;
    double use_factor = 1;  ///< The share of `life` for which the hardware is in use.

    [[nodiscard]] double kg_for(Seconds slot_seconds) const {
        return kg_per_slot * slot_seconds / (life * use_factor);
    }
};

struct Yardstick {
    std::string_view name;
    double co2_kg = 0;
};

/// Strubell's Table 1, from the smallest.
inline constexpr std::array yardsticks{
    Yardstick{"a passenger's flight from New York to San Francisco and back",
              1984 * grams_per_pound / 1000},
    Yardstick{"a person's year", 11023 * grams_per_pound / 1000},
    Yardstick{"an American's year", 36156 * grams_per_pound / 1000},
    Yardstick{"a car's life, with its fuel", 126000 * grams_per_pound / 1000},
};

}  // namespace berth
