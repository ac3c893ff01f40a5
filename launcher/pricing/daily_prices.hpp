// Electricity prices that follow the time of day.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "launcher/input/timestamps.hpp"
#include "policies/accounting/rate.hpp"

namespace berth {

/// Dollars a kWh, by the seconds since midnight from which they hold. The last runs on into the
/// next day.
using DailyPrices = std::map<Seconds, double>;

/// From "07:00=0.20,22:00=0.08". Throws InputError.
[[nodiscard]] DailyPrices parse_daily_prices(std::string_view text);

/// Nothing if the table's times have dates. Throws InputError.
[[nodiscard]] std::optional<DailyPrices> daily_prices_in_table(const std::string& file,
                                                               std::string_view text);

/// Steps that cover `span`, by the clocks of that zone.
[[nodiscard]] std::vector<Rate::Step> day_after_day(const DailyPrices& prices, const TimeZone& zone,
                                                    const Interval& span);

}  // namespace berth
