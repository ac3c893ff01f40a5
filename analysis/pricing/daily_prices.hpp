// Electricity prices that follow the time of day.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/pricing/doubts.hpp"
#include "base/input/timestamps.hpp"
#include "policies/accounting/rate.hpp"

namespace berth::analysis {

struct DailyPrices {
    /// Dollars a kWh, by the seconds since midnight from which they hold. The last runs on into
    /// the next day.
    std::map<Seconds, double> bands;

    std::optional<TimeZone> zone;  ///< Set if the prices' heading names a zone.

    [[nodiscard]] bool is_flat() const;
};

/// Parses "07:00=0.20,22:00=8 cents/kWh". Throws InputError.
[[nodiscard]] DailyPrices parse_daily_prices(std::string_view text, const Doubts& doubts);

/// Nothing if the table's times have dates. Throws InputError.
[[nodiscard]] std::optional<DailyPrices> daily_prices_in_table(const std::string& file,
                                                               std::string_view text,
                                                               const Doubts& doubts);

/// Steps that cover `span`, by the clocks of that zone. Throws InputError if they are too many.
[[nodiscard]] std::vector<Rate::Step> day_after_day(const DailyPrices& prices, const TimeZone& zone,
                                                    const Interval& span);

}  // namespace berth::analysis
