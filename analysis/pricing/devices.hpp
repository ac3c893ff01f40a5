// What the tables know of a device by its name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/pricing/doubts.hpp"
#include "policies/accounting/footprint.hpp"

namespace berth::analysis {

/// The name under which a hardware thread is priced.
inline constexpr std::string_view cpu_price_name = "CPU thread";

/// Throws InputError.
[[nodiscard]] std::vector<CloudPrice> parse_cloud_prices(const std::string& file,
                                                         std::string_view text,
                                                         const Doubts& doubts);

/// The price whose name says most about the device, or else the only one that its name could be
/// short for. A variant never gets another's. Null if there is none.
[[nodiscard]] const CloudPrice* find_price(const std::vector<CloudPrice>& prices,
                                           std::string_view device);

/// The price that applies, with its source, or that there is none.
[[nodiscard]] std::string describe_price(const std::vector<CloudPrice>& prices,
                                         std::string_view device);

struct RatedModel {
    std::string_view name;
    double watts = 0;
    std::string_view source;
};

/// The model that the name spells out, or else all that it could be short for. Each is a whole
/// board, of which a slot may be a share.
[[nodiscard]] std::vector<RatedModel> rated_models(std::string_view device);

/// The rated power of the device's models, or nothing unless they agree on it.
[[nodiscard]] std::optional<double> rated_watts(std::string_view device);

}  // namespace berth::analysis
