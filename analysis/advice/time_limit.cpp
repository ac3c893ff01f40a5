// A batch system finds room sooner for a run that asks for less time.
#include <cmath>

#include <fmt/format.h>

#include "analysis/advice/advisers.hpp"
#include "analysis/text/words.hpp"

namespace berth::analysis {

std::optional<Advice> advise_time_limit(WhatIf& what_if) {
    constexpr double margin = 1.25;
    constexpr Seconds five_minutes = 300;  // to start in, and for the jobs' grace at the end
    constexpr Seconds least_time_spared = seconds_per_hour / 2;
    const RunSummary& run = what_if.costs().summary;
    const Seconds limit = run.run.time_limit - run.run.start;
    const Seconds needed = (std::ceil(margin * run.seconds() / five_minutes) + 1) * five_minutes;
    const Seconds spared = limit - needed;
    if (run.legs.size() > 1 || !std::isfinite(spared) ||
        spared < std::max(needed, least_time_spared)) {
        return std::nullopt;
    }
    const auto minutes = static_cast<long long>(needed / 60);
    return Advice{
        fmt::format("Ask for a shorter time: the run took {} of its {}. Start it with",
                    duration(run.seconds()), duration(limit)),
        {fmt::format("#SBATCH --time={}:{:02}:00", minutes / 60, minutes % 60)},
        {.seconds = spared},
        fmt::format("By the measured time, that reserves {} less, so the run may leave the queue "
                    "sooner. It saves no energy.",
                    duration(spared))};
}

}  // namespace berth::analysis
