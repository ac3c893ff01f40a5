// Shares out one reading of one meter. The parts always add up to the reading, and none is
// negative.
#pragma once

#include <span>
#include <vector>

#include "policies/accounting/energy.hpp"

namespace berth {

/// `total` in proportion to `weights`, of which one must be positive. The microjoules left by
/// rounding down go to the largest fractions, the first of them on a tie.
[[nodiscard]] std::vector<Microjoules> apportion(Microjoules total,
                                                 std::span<const double> weights);

/// One rank's part in a reading.
struct Claim {
    double reserved = 0;  ///< Its share of what the meter covers x its share of the interval.
    Seconds cpu_seconds = 0;
};

struct Split {
    std::vector<Microjoules> claims;
    Microjoules unallocated = 0;  ///< Drawn by hardware that no job held.
    Microjoules other = 0;        ///< Drawn by processes that are no job's, berth's own included.
};

/// For a GPU, whose energy is all its holder's.
[[nodiscard]] Split split_by_reservation(Microjoules energy, std::span<const Claim> claims);

/// For processors and memory: the idle `baseline` follows reservation, and the rest follows CPU
/// time, out of the `busy_seconds` that all processes used.
[[nodiscard]] Split split_by_activity(Microjoules energy, Microjoules baseline,
                                      Seconds busy_seconds, std::span<const Claim> claims);

}  // namespace berth
