// The same run emits less at another time of day.
#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include <fmt/format.h>

#include "analysis/advice/advisers.hpp"
#include "analysis/text/words.hpp"

namespace berth::analysis {
namespace {

/// The carbon of the run's own power curve, if it had started that much later.
double kg_if_shifted(const PowerCurve& curve, const Tariff& tariff, Seconds shift) {
    double kg = 0;
    for (std::size_t i = 0; i < curve.bins.size(); ++i) {
        const Interval bin = curve.interval_of(i);
        kg += tariff
                  .footprint_of(curve.bins[i].job_joules + curve.bins[i].idle_joules,
                                {bin.start + shift, bin.end + shift})
                  .co2_kg;
    }
    return kg;
}

/// Slurm reads a time of day in the zone of the host.
std::string local_time(Time time, const char* format) {
    const auto seconds = static_cast<std::time_t>(time);
    std::tm parts{};
    std::array<char, 64> text{};
    if (localtime_r(&seconds, &parts) == nullptr) return "?";
    return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace

std::optional<Advice> advise_cleaner_hour(WhatIf& what_if) {
    const RunCosts& costs = what_if.costs();
    const Interval span = costs.summary.span();
    const Tariff& tariff = costs.pricing.of(LegId{}).tariff;
    const Rate& grid = tariff.grams_co2_per_kwh;
    const auto has_deadline = [](const JobSummary& job) { return std::isfinite(job.job.deadline); };
    if (grid.is_constant() || costs.summary.legs.size() > 1 ||
        std::ranges::any_of(costs.summary.jobs, has_deadline)) {
        return std::nullopt;
    }

    // The day after comes first, since only a later start can still be chosen.
    const double as_it_was = kg_if_shifted(costs.energy.power, tariff, 0);
    const Interval known{grid.extent().start, grid.extent().end - span.length()};
    for (const Interval day : {Interval{span.start, span.start + seconds_per_day},
                               Interval{span.start - seconds_per_day, span.start}}) {
        const Interval window = day.within(known);
        const auto best =
            window.length() > 0 ? grid.best_start(window, span.length()) : std::nullopt;
        if (!best) continue;
        const Time start = std::min(std::ceil(*best / 60) * 60, window.end);
        const auto is_guessed = [](const Rate::Step& step) {
            return step.basis == Rate::Basis::fallback;
        };
        if (std::ranges::any_of(grid.during({start, start + span.length()}), is_guessed)) continue;
        const double kg = kg_if_shifted(costs.energy.power, tariff, start - span.start);
        const Saving saving{.co2_kg = as_it_was - kg};
        if (!is_worthwhile(saving, what_if.whole())) continue;
        const double grams = 1000 / what_if.whole().energy_kwh;
        return Advice{
            fmt::format("Start at a cleaner hour: from {}, the grid gives {} g/kWh and not {}. "
                        "Start the run with",
                        local_time(start, "%F %R %Z"), rounded(kg * grams),
                        rounded(as_it_was * grams)),
            {"#SBATCH --begin=" + local_time(start, "%R")},
            saving};
    }
    return std::nullopt;
}

}  // namespace berth::analysis
