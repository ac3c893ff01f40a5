// Amounts as people write them. Each parser gives nothing for text that is not such an amount.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "policies/accounting/budget.hpp"
#include "policies/core/time.hpp"

namespace berth::inline base {

/// The longest time is three centuries. Much past this, a double no longer holds a time to the
/// microsecond.
inline constexpr Seconds longest_time = 1e10;

/// Reads "90" (seconds), "90s", "1.5h", "1h30m", "01:30:00" or Slurm's "1-12:00:00". "10:30" is
/// refused, since Slurm reads it as minutes and seconds but LSF as hours and minutes.
[[nodiscard]] std::optional<Seconds> parse_duration(std::string_view text);

/// Reads "40GB", "40 GiB" or "512M". There must be a unit; those without an "i" are powers of ten.
[[nodiscard]] std::optional<std::uint64_t> parse_bytes(std::string_view text);

/// Reads "5kWh", "20usd" or "$20" of electricity, "300cloud-usd" of rent, or "2kg" of CO2e.
[[nodiscard]] std::optional<Allowance> parse_allowance(std::string_view text);

/// Grams per kWh from "400", "400 gCO2e/kWh", "0.954lb/kWh" or "870 lb/MWh".
[[nodiscard]] std::optional<double> parse_carbon_intensity(std::string_view text);

}  // namespace berth::inline base
