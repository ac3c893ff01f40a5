#include "runtime/engine/serving/service_log.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "policies/mixing/load_watch.hpp"

namespace berth::runtime {
namespace {

constexpr Seconds shortest_window = 1;
constexpr Seconds longest_window = 60;
constexpr double windows_so_far = 100;
constexpr double least_change_of_share = 0.05;

std::string shortage_in(const PlanChoice& choice, const ServiceSpec& spec) {
    if (choice.mix.fitness < 0) {
        return "no plan reaches the accuracy floor, so the service runs the most accurate that it "
               "can";
    }
    if (spec.is_language_model()) {
        return "requests are late or refused, and the slots and replicas allow no better plan";
    }
    return fmt::format(
        "the slots are good for about {} requests a second within the target "
        "(simulated), which leaves too little to spare at {}",
        analysis::rounded(choice.mix.fitness * choice.forecast.load * choice.forecast.headroom),
        analysis::rounded(choice.forecast.load));
}

}  // namespace

bool ServiceLog::is_window_due(Time now) const {
    return now - window_start_ >=
           std::clamp((now - start_) / windows_so_far, shortest_window, longest_window);
}

void ServiceLog::add_window(const TrafficMeter::Counts& counts, Time now) {
    const Time start = std::exchange(window_start_, now);
    for (std::size_t variant = 0; variant < counts.rows.size(); ++variant) {
        record::TrafficRow row = counts.rows[variant];
        if (row.answered + row.refused + row.failed + row.invalid + row.abandoned == 0) continue;
        row.start = start;
        row.end = now;
        if (variant < candidates_->accuracies.size()) {
            row.accuracy = candidates_->accuracies[variant];
        }
        commands_->emplace_back(row);
    }
    for (const auto& [seconds, requests] : counts.latencies.buckets()) {
        commands_->emplace_back(record::LatencyRow{start, seconds, requests});
    }
}

void ServiceLog::add_tokens(TokenMeter& meter, Time now, bool is_last) {
    for (auto& [group, row] : meter.take_tokens()) {
        std::tie(row.variant, row.device) = group;
        row.start = window_start_;
        row.end = now;
        commands_->emplace_back(std::move(row));
    }
    if (!is_last && now - timings_start_ < std::min((now - start_) / 4, seconds_per_hour)) return;
    const Time start = std::exchange(timings_start_, now);
    for (const auto& [group, timing] : meter.take_timings()) {
        for (const auto& [seconds, streams] : timing.to_first.buckets()) {
            commands_->emplace_back(
                record::TokenTimeRow{start, group.first, group.second, seconds, streams, 0});
        }
        for (const auto& [seconds, streams] : timing.between.buckets()) {
            commands_->emplace_back(
                record::TokenTimeRow{start, group.first, group.second, seconds, 0, streams});
        }
    }
}

void ServiceLog::add_plan(const PlanChoice& choice, double intensity, Time now) {
    const ServiceSpec& spec = candidates_->spec();
    const std::vector<double>& by_name = choice.forecast.loads_by_name;
    const double load = std::accumulate(by_name.begin(), by_name.end(), choice.forecast.load);
    // An engine's capacity is only an estimate, so there the misses must bear it out.
    const bool has_misses = choice.forecast.headroom > LoadWatch::usual_headroom;
    const bool is_short = choice.mix.fitness < (spec.is_language_model() && !has_misses ? 0 : 1);
    if (is_short && !was_short_) commands_->emplace_back(warning(shortage_in(choice, spec)));
    was_short_ = is_short;
    const auto is_near = [](double one, double other) {
        return std::abs(one - other) < least_change_of_share;
    };
    if (choice.plan == last_choice_.plan &&
        std::ranges::equal(choice.mix.shares, last_choice_.mix.shares, is_near)) {
        return;
    }
    last_choice_ = choice;

    const std::vector<std::string>& variants = spec.setting.variants;
    std::vector<std::size_t> replicas(variants.size());
    std::size_t slots = 0;
    for (std::size_t i = 0; i < choice.plan.size(); ++i) {
        const VariantTable& table = candidates_->table_of(candidates_->all[i]);
        replicas[table.deployment.variant] +=
            choice.plan[i].jobs * table.sharings[choice.plan[i].sharing];
        slots += choice.plan[i].jobs * candidates_->all[i].parts;
    }
    slots = (slots + candidates_->parts_per_slot - 1) / candidates_->parts_per_slot;
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < variants.size(); ++i) {
        commands_->emplace_back(record::MixRow{
            now, variants[i], static_cast<std::int32_t>(replicas[i]), choice.mix.shares[i],
            static_cast<std::int32_t>(slots), load, intensity});
        if (replicas[i] == 0) continue;
        parts.push_back(fmt::format("{:.0f}% to {} of {}", 100 * choice.mix.shares[i],
                                    counted(replicas[i], "replica"), variants[i]));
    }
    const std::string purpose = spec.batch ? "the batch"
                                           : fmt::format("{:.{}f} requests a second", load,
                                                         load > 0.05 && load < 3 ? 1 : 0);
    if (parts.empty()) return;
    commands_->emplace_back(Notice{fmt::format("the plan for {}, on {}: {}", purpose,
                                               counted(slots, "slot"), fmt::join(parts, ", "))});
}

}  // namespace berth::runtime
