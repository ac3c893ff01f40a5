#include "launcher/serve/service_log.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "launcher/terminal/console.hpp"

namespace berth::launcher {
namespace {

constexpr Seconds shortest_window = 1;
constexpr Seconds longest_window = 60;
constexpr double windows_so_far = 100;
constexpr double least_change_of_share = 0.05;

}  // namespace

bool ServiceLog::is_window_due(Time now) const {
    return now - window_start_ >=
           std::clamp((now - start_) / windows_so_far, shortest_window, longest_window);
}

void ServiceLog::add_window(const runtime::TrafficMeter::Counts& counts, Time now) {
    const Time start = std::exchange(window_start_, now);
    for (std::size_t variant = 0; variant < counts.rows.size(); ++variant) {
        record::TrafficRow row = counts.rows[variant];
        if (row.answered + row.refused + row.failed + row.invalid == 0) continue;
        row.start = start;
        row.end = now;
        if (variant < candidates_->accuracies.size())
            row.accuracy = candidates_->accuracies[variant];
        recorder_->add(row);
    }
    for (const auto& [seconds, requests] : counts.latencies.buckets()) {
        recorder_->add(record::LatencyRow{start, seconds, requests});
    }
}

void ServiceLog::add_plan(const Replanner::Plan& plan, double intensity, Time now) {
    const bool is_short = plan.mix.fitness < 1;
    if (is_short && !was_short_) {
        print_warning(
            plan.mix.fitness < 0
                ? "no plan reaches the accuracy floor, so the service runs the most accurate that "
                  "it can"
                : fmt::format("the slots are good for about {} requests a second within the target "
                              "(simulated), which leaves too little to spare at {}",
                              analysis::rounded(plan.mix.fitness * plan.forecast.load *
                                                plan.forecast.headroom),
                              analysis::rounded(plan.forecast.load)));
    }
    was_short_ = is_short;
    const auto is_near = [](double one, double other) {
        return std::abs(one - other) < least_change_of_share;
    };
    if (plan.lineup == last_plan_.lineup &&
        std::ranges::equal(plan.mix.shares, last_plan_.mix.shares, is_near)) {
        return;
    }
    last_plan_ = plan;

    const std::vector<std::string>& variants = candidates_->file().setting.variants;
    std::vector<std::size_t> replicas(variants.size());
    std::size_t slots = 0;
    for (std::size_t i = 0; i < plan.lineup.size(); ++i) {
        const VariantTable& table = candidates_->table_of(candidates_->all[i]);
        replicas[table.deployment.variant] +=
            plan.lineup[i].jobs * table.sharings[plan.lineup[i].sharing];
        slots += plan.lineup[i].jobs * candidates_->all[i].request.demand.slots_per_rank;
    }
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < variants.size(); ++i) {
        recorder_->add(record::MixRow{now, variants[i], static_cast<std::int32_t>(replicas[i]),
                                      plan.mix.shares[i], static_cast<std::int32_t>(slots),
                                      plan.forecast.load, intensity});
        if (replicas[i] == 0) continue;
        parts.push_back(fmt::format("{:.0f}% to {} of {}", 100 * plan.mix.shares[i],
                                    counted(replicas[i], "replica"), variants[i]));
    }
    print_status(fmt::format("berth: the plan for {:.0f} requests a second, on {}: {}\n",
                             plan.forecast.load, counted(slots, "slot"), fmt::join(parts, ", ")));
}

}  // namespace berth::launcher
