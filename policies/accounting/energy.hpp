// Energy, and how it came to be known. Whole microjoules, so that shares add up exactly.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "policies/core/time.hpp"

namespace berth {

using Microjoules = std::int64_t;

inline constexpr double microjoules_per_joule = 1e6;

[[nodiscard]] constexpr double to_joules(Microjoules energy) {
    return static_cast<double>(energy) / microjoules_per_joule;
}

[[nodiscard]] Microjoules from_watts(double watts, Seconds seconds);

/// Where one reading of a meter came from.
enum class ReadingSource : std::uint8_t {
    counter,    ///< The hardware counted the energy.
    sampled,    ///< Measured power, integrated over time.
    estimated,  ///< A model.
    missing,
};
constexpr auto names_of(ReadingSource /*tag*/) {
    return std::to_array<std::string_view>({"counter", "sampled", "estimated", "missing"});
}

/// What a total can claim to be.
enum class EnergySource : std::uint8_t { measured, estimated, missing };
constexpr auto names_of(EnergySource /*tag*/) {
    return std::to_array<std::string_view>({"measured", "estimated", "missing"});
}

/// A sum of readings that remembers how much of it is of which kind.
struct Energy {
    Microjoules measured = 0;
    Microjoules estimated = 0;
    Seconds missing_seconds = 0;  ///< Summed over meters.

    Energy& operator+=(const Energy& other);

    [[nodiscard]] Microjoules total() const { return measured + estimated; }

    /// Whether the meters were silent throughout, so that a total of 0 would be false.
    [[nodiscard]] bool is_unknown() const { return total() == 0 && missing_seconds > 0; }

    /// The source of the least certain part. With `missing`, the total is only a lower bound.
    [[nodiscard]] EnergySource source() const;
};

/// The energy between two readings of a counter that wraps at `range`. Two wraps cannot be seen.
[[nodiscard]] constexpr Microjoules wrapped_difference(Microjoules before, Microjoules now,
                                                       Microjoules range) {
    return now - before + (now < before ? range : 0);
}

/// Where a processor has no meter: idle + (busy - idle) x utilisation for each hardware thread,
/// with Cloud Carbon Footprint's averages for AWS's servers.
struct CpuPowerModel {
    double idle_watts_per_thread = 0.74;
    double busy_watts_per_thread = 3.5;

    [[nodiscard]] Microjoules energy(double threads, Seconds seconds,
                                     Seconds busy_thread_seconds) const;
};

}  // namespace berth
