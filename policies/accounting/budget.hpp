// What a live run may spend, and how much it has.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "policies/accounting/footprint.hpp"

namespace berth {

enum class Currency : std::uint8_t { kwh, electricity_usd, cloud_usd, co2_kg };
constexpr auto names_of(Currency /*tag*/) {
    return std::to_array<std::string_view>({"kwh", "usd", "cloud_usd", "co2_kg"});
}

struct Allowance {
    Currency currency{};
    double amount = 0;
};

struct Spending {
    Footprint footprint;
    double cloud_usd = 0;  ///< At the on-demand price.

    [[nodiscard]] double in(Currency currency) const;
};

class Budget {
public:
    /// The slots are rented from `start`.
    Budget(std::vector<Allowance> allowances, double cloud_usd_per_hour, Time start);

    /// Takes energy as it is drawn, and all that earlier legs spent.
    void add(const Spending& more);

    [[nodiscard]] Spending spent_by(Time now) const;

    /// The first allowance that is used up, or whose use is no longer known.
    [[nodiscard]] std::optional<Allowance> exhausted(Time now) const;

private:
    std::vector<Allowance> allowances_;
    double cloud_usd_per_hour_;
    Time start_;
    Spending spent_;
};

}  // namespace berth
