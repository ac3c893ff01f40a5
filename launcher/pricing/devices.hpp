// What the tables know of a device by its name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policies/accounting/footprint.hpp"

namespace berth {

/// The name under which a hardware thread is priced.
inline constexpr std::string_view cpu_price_name = "CPU thread";

/// Throws InputError.
[[nodiscard]] std::vector<CloudPrice> parse_cloud_prices(const std::string& file,
                                                         std::string_view text);

/// The price that applies, with its source, or that there is none.
[[nodiscard]] std::string describe_price(const std::vector<CloudPrice>& prices,
                                         std::string_view device);

struct RatedModel {
    std::string_view name;
    double watts = 0;
};

/// The model that the name spells out, or else all that it could be short for.
[[nodiscard]] std::vector<RatedModel> rated_models(std::string_view device);

/// Nothing unless those agree.
[[nodiscard]] std::optional<double> rated_watts(std::string_view device);

}  // namespace berth
