// From joules to kWh, money and CO2e, by the method of Strubell, Ganesh and McCallum, "Energy and
// Policy Considerations for Deep Learning in NLP" (ACL 2019, arXiv 1906.02243):
//     kWh = PUE x joules / 3.6e6;   CO2e = kWh x grid intensity;   electricity = kWh x price
//     cloud = device-hours x price, from pre-emptible to on-demand
// A cloud price already pays for the power, so the two costs are alternatives and are never added.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "policies/core/time.hpp"

namespace berth {

inline constexpr double joules_per_kwh = 3.6e6;
inline constexpr double grams_per_pound = 453.59237;

/// The paper's own values.
inline constexpr double default_pue = 1.58;
inline constexpr double default_usd_per_kwh = 0.12;

struct Tariff {
    double pue = default_pue;
    double grams_co2_per_kwh = 0;
    double usd_per_kwh = default_usd_per_kwh;
};

struct Footprint {
    double energy_kwh = 0;
    double co2_kg = 0;
    double electricity_usd = 0;

    Footprint& operator+=(const Footprint& other);
};

[[nodiscard]] Footprint footprint_of(double device_joules, const Tariff& tariff);

struct CloudCost {
    double low_usd = 0;
    double high_usd = 0;

    CloudCost& operator+=(const CloudCost& other);
};

struct CloudPrice {
    std::string device;
    CloudCost per_hour;
    std::string basis;  ///< Whose price it is, and of when.

    [[nodiscard]] CloudCost of(Seconds device_seconds) const;
};

/// The price whose name says most about the device; null if none names it.
[[nodiscard]] const CloudPrice* find_price(std::span<const CloudPrice> prices,
                                           std::string_view device);

}  // namespace berth
