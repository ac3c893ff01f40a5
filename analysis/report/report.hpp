// One run or many, added up: what every format of the report shows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/advice/advice.hpp"
#include "analysis/costs/run_costs.hpp"

namespace berth::analysis {

struct SweepTotal {
    std::string name;
    std::string run;
    std::size_t jobs = 0;
    Charge charge;
};

struct Report {
    /// Requires at least one run.
    explicit Report(std::vector<RunCosts> all);

    std::vector<RunCosts> runs;
    Charge total;
    Charge idle;
    Charge not_held;
    Charge wasted;
    std::size_t wasted_attempts = 0;
    std::vector<SweepTotal> sweeps;
    std::vector<Advice> advice;
};

/// Grams of CO2e for each unit of work.
struct CarbonScore {
    double grams = 0;
    std::string per;
    double units = 0;

    /// The score has embodied carbon and no purchased renewables, as ISO/IEC 21031:2024 requires.
    bool is_sci = false;
};

/// Nothing if no work was done.
[[nodiscard]] std::optional<CarbonScore> score_of(const Charge& charge, const Pricing& pricing);
[[nodiscard]] std::optional<CarbonScore> score_of(const Charge& charge, const RunPricing& pricing);

/// Nothing if no work was done, or if the runs count their work in different units.
[[nodiscard]] std::optional<CarbonScore> score_of(const Report& report);

/// As in "SCI score: 4.89 g CO2e per step".
[[nodiscard]] std::string describe(const CarbonScore& score);

/// As in "0.72 times" and "1/5,200 of".
[[nodiscard]] std::string multiple(double co2_kg, const Yardstick& yardstick);

}  // namespace berth::analysis
