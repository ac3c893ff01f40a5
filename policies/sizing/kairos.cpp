// Kairos's estimate of a pool's capacity (Li et al., HPDC 2023, arXiv 2210.05889). The base type
// serves the large requests and the others the small ones, and whichever is full first sets the
// rate.
#include <algorithm>
#include <cmath>

#include "policies/sizing/market.hpp"

namespace berth {
namespace {

std::size_t largest_in_time(const LatencyModel& model, Seconds target) {
    std::size_t largest = 0;
    for (const LatencyModel::Row& row : model.rows()) {
        if (model.mean(row.items) <= target) largest = row.items;
    }
    return largest;
}

double squared_distance(const Counts& one, const Counts& other) {
    double sum = 0;
    for (std::size_t i = 0; i < one.size(); ++i) {
        sum += std::pow(static_cast<double>(one[i]) - static_cast<double>(other[i]), 2);
    }
    return sum;
}

}  // namespace

double kairos_estimate(const Market& market, const Counts& counts) {
    const SizeMix& sizes = market.test.sizes;
    std::size_t cut_off = 0;
    for (std::size_t type = 1; type < counts.size(); ++type) {
        if (counts[type] == 0) continue;
        cut_off = std::max(
            cut_off, largest_in_time(*market.types[type].model, market.test.rules.latency_target));
    }
    const auto time_on = [&](std::size_t type, std::size_t most) {
        const LatencyModel& model = *market.types[type].model;
        return sizes.mean_of(
            [&](std::size_t items) { return items <= most ? model.mean(items) : 0; });
    };
    const auto bases = static_cast<double>(counts[0] * market.types[0].replicas);
    const double small_share = sizes.mean_of([&](std::size_t items) { return items <= cut_off; });
    const Seconds base_time = time_on(0, SIZE_MAX);
    if (small_share == 0) return bases / base_time;

    // The rate at which the others are full, and what its large requests take of the bases.
    double others_rate = 0;
    for (std::size_t type = 1; type < counts.size(); ++type) {
        others_rate += static_cast<double>(counts[type] * market.types[type].replicas) /
                       time_on(type, cut_off);
    }
    const Seconds large_time = base_time - time_on(0, cut_off);
    const double spare = bases - others_rate * large_time;
    return spare <= 0 && large_time > 0 ? bases / large_time : others_rate + spare / base_time;
}

Sizing choose_as_kairos(const Market& market, double usd_per_hour) {
    constexpr std::size_t most_listed = 20'000;
    constexpr std::size_t must_agree = 3;
    constexpr std::size_t shortlist = 10;
    std::vector<std::pair<double, Counts>> ranked;
    for (Counts& counts : market.pools_within(usd_per_hour, most_listed).pools) {
        if (counts[0] > 0) ranked.emplace_back(kairos_estimate(market, counts), std::move(counts));
    }
    if (ranked.empty()) return {};
    std::ranges::sort(ranked, std::greater{});
    ranked.resize(std::min(ranked.size(), shortlist));

    const auto has_first_bases = [&](const auto& entry) {
        return entry.second[0] == ranked.front().second[0];
    };
    if (std::ranges::all_of(std::span(ranked).first(std::min(must_agree, ranked.size())),
                            has_first_bases)) {
        return {ranked.front().second};
    }
    return {std::ranges::min_element(ranked, {}, [&](const auto& entry) {
                double sum = 0;
                for (const auto& other : ranked) {
                    sum += squared_distance(entry.second, other.second);
                }
                return sum;
            })->second};
}

}  // namespace berth
