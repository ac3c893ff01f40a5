// The report's sums, for a run that is only described.
#pragma once

#include <optional>
#include <string>

#include "analysis/pricing/pricing.hpp"

namespace berth::analysis {

struct PlannedRun {
    Time start = 0;
    Seconds seconds = 0;
    double watts = 0;
    std::string power_source;
    std::optional<std::string> device;
    int count = 1;
    double units = 1;
    double memory_gigabytes = 0;  ///< The hosts' memory, where `watts` leaves it out.

    [[nodiscard]] Interval from(Time time) const { return {time, time + seconds}; }
};

struct Estimate {
    PlannedRun run;
    Pricing pricing;
    std::optional<Time> cleanest_start;  ///< If set, the figures are for this start.
};

[[nodiscard]] std::string estimate_as_text(const Estimate& estimate);
[[nodiscard]] std::string estimate_as_json(const Estimate& estimate);

}  // namespace berth::analysis
