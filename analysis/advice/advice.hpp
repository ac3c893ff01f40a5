// How a run could have cost less: the few largest savings, each with the line to change.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/costs/run_costs.hpp"

namespace berth::analysis {

/// Amounts of a run, or what a change takes off them. One that is unknown is not a number.
struct Saving {
    double energy_kwh = 0;
    double co2_kg = 0;
    Seconds seconds = 0;
    Seconds slot_seconds = 0;  ///< What a batch system charges for.
};

struct Advice {
    std::string finding;  ///< Sentences, of which the last leads up to the lines.
    std::vector<std::string> lines;
    Saving saving;
    std::string outcome;  ///< The saving in words, and how it is known.
    std::string_view kind;
    std::string run;  ///< Only where a report has several.

    /// All of it, on one line.
    [[nodiscard]] std::string text() const;
};

/// At most three, the largest first. A run that cannot be replayed, or has nothing to gain, has
/// none.
[[nodiscard]] std::vector<Advice> advise(std::span<const RunCosts> runs);

}  // namespace berth::analysis
