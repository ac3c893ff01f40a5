#include "runtime/engine/step_time_window.hpp"

#include <algorithm>
#include <cmath>

#include "policies/core/statistics.hpp"

namespace berth::runtime {
namespace {

// A window has a few steps, so that one hiccup is not its median, unless steps are long.
constexpr Seconds shortest_window = 0.5;
constexpr std::size_t least_steps = 3;
constexpr Seconds window_for_one_step = 10;
constexpr std::size_t most_steps = 1000;

/// A progress bar's rate takes a while to recover from a pause, as for an evaluation.
constexpr Seconds shortest_window_of_read_steps = 2;

/// Ranks whose whole steps agree this well may only be waiting for each other.
constexpr double lockstep = 1.1;

}  // namespace

std::optional<StepTimes> StepTimeWindow::add(std::size_t rank, const Reported& reported) {
    Rank& own = ranks_[rank];
    const bool is_first = !own.is_warm;
    Seconds stepping = 0;
    for (const ReportLine& line : reported.lines) {
        const double share = line.metric("batch_share").value_or(0);
        if (share > 0 && std::isnormal(share)) own.batch_share = share;
        if (!line.seconds) continue;
        const Seconds whole = *line.seconds;
        const std::optional<Seconds> collective = line.collective_seconds;
        if (std::exchange(phase_, line.phase) != line.phase) {
            for (Rank& each : ranks_) each.compute_seconds.clear();
        }
        stepping += whole * static_cast<double>(std::max<std::int64_t>(line.folded_steps, 1));
        const Seconds compute = whole - collective.value_or(0);
        if (!std::exchange(own.is_warm, true) || compute <= 0 ||
            own.compute_seconds.size() == most_steps) {
            continue;
        }
        own.compute_seconds.push_back(compute / own.batch_share);
        if (collective) own.collective_shares.push_back(*collective / whole);
    }
    if (is_first && own.is_warm) {
        start_up_ = std::max(start_up_.value_or(0), reported.time - start_ - stepping);
    }

    const Seconds window = reported.time - opened_;
    const std::size_t needed = window >= window_for_one_step ? 1 : least_steps;
    if (window < (phase_ == 0 ? shortest_window : shortest_window_of_read_steps) ||
        std::ranges::any_of(
            ranks_, [&](const Rank& other) { return other.compute_seconds.size() < needed; })) {
        return std::nullopt;
    }
    opened_ = reported.time;
    return close();
}

StepTimes StepTimeWindow::close() {
    StepTimes paced{
        .job = job_, .start_up = std::exchange(start_up_, std::nullopt), .phase = phase_};
    for (Rank& rank : ranks_) {
        paced.compute_seconds.push_back(median(std::exchange(rank.compute_seconds, {})));
        if (rank.collective_shares.empty()) continue;
        paced.collective_share = std::min(paced.collective_share.value_or(1),
                                          median(std::exchange(rank.collective_shares, {})));
    }
    const auto [fastest, slowest] = std::ranges::minmax(paced.compute_seconds);
    if (ranks_.size() > 1 && !paced.collective_share && slowest < lockstep * fastest) {
        paced.compute_seconds.clear();
    }
    return paced;
}

}  // namespace berth::runtime
