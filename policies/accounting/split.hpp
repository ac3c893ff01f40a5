// Shares out one reading of one meter. The parts always add up to the reading, and none is
// negative.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "policies/accounting/energy.hpp"

namespace berth {

/// One rank's part in a reading.
struct Claim {
    double reserved = 0;  ///< The rank's share of the held hardware x its share of the interval.
    Seconds cpu_seconds = 0;
};

struct Split {
    std::vector<Microjoules> claims;
    Microjoules unallocated = 0;  ///< Drawn by the run's hardware while no job held it.
    Microjoules other = 0;        ///< Drawn by processes that are no job's, berth's own included.
};

/// The microjoules that rounding down leaves go to the largest fractions, the first of them on a
/// tie. A splitter reuses its buffers, so a result lasts only until the next call.
class Splitter {
public:
    [[nodiscard]] const Split& by_reservation(Microjoules energy, std::span<const Claim> claims);

    /// For processors and memory: the idle `baseline` follows reservation, and the rest follows
    /// CPU time, out of the `busy_seconds` that all processes used.
    [[nodiscard]] const Split& by_activity(Microjoules energy, Microjoules baseline,
                                           Seconds busy_seconds, std::span<const Claim> claims);

private:
    void share_out(Microjoules energy, std::span<const Claim> claims, double Claim::* weight,
                   double whole, Microjoules& unclaimed);

    Split split_;
    std::vector<std::pair<double, std::size_t>> shortfalls_;
};

}  // namespace berth
