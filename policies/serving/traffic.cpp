#include "policies/serving/traffic.hpp"

#include <algorithm>
#include <cassert>

namespace berth {
namespace {

/// By inversion, so that one draw gives nearby counts for nearby means.
class PoissonCounts {
public:
    explicit PoissonCounts(double mean)
        : first_(std::floor(std::max(0.0, mean - reach * std::sqrt(mean)))) {
        const auto span = static_cast<int>(2 * reach * (std::sqrt(mean) + 1));
        double sum = 0;
        double weight = 1;
        for (int i = 1; i <= span; ++i) {
            cumulative_.push_back(sum += weight);
            weight *= mean / (first_ + i);
        }
    }

    [[nodiscard]] double at(double share) const {
        const auto count = std::ranges::lower_bound(cumulative_, share * cumulative_.back());
        return first_ + static_cast<double>(count - cumulative_.begin());
    }

private:
    static constexpr double reach = 8;  ///< In standard deviations.

    double first_;
    std::vector<double> cumulative_;
};

}  // namespace

SizeMix::SizeMix(std::vector<Share> weights) {
    std::ranges::sort(weights, {}, &Share::items);
    double total = 0;
    for (const auto& [items, weight] : weights) {
        if (weight == 0) continue;
        if (shares_.empty() || shares_.back().items != items) shares_.push_back({items, 0});
        shares_.back().probability += weight;
        total += weight;
    }
    assert(total > 0);
    double sum = 0;
    for (Share& share : shares_) cumulative_.push_back(sum += (share.probability /= total));
}

std::size_t SizeMix::draw(Random& random) const {
    const auto place =
        std::ranges::lower_bound(cumulative_, random.fraction() * cumulative_.back());
    return shares_[static_cast<std::size_t>(place - cumulative_.begin())].items;
}

SizeMix SizeMix::coarse() const {
    constexpr double classes = 32;
    std::vector<Share> merged;
    double weight = 0;
    double items = 0;
    for (std::size_t i = 0; i < shares_.size(); ++i) {
        weight += shares_[i].probability;
        items += shares_[i].probability * static_cast<double>(shares_[i].items);
        if (weight < 1 / classes && i + 1 < shares_.size()) continue;
        merged.push_back({static_cast<std::size_t>(std::lround(items / weight)), weight});
        weight = items = 0;
    }
    return SizeMix(std::move(merged));
}

std::vector<Arrival> generate_arrivals(const SizeMix& sizes, ArrivalModel model, double rate,
                                       std::size_t count, std::uint64_t seed) {
    constexpr Seconds tick = 1e-3;
    const bool is_smooth = model == ArrivalModel::smooth;
    const PoissonCounts ticks(is_smooth ? 1 / (rate * tick) : 0);
    Random random(seed);
    std::vector<Arrival> arrivals(count);
    Time time = 0;
    for (Arrival& arrival : arrivals) {
        time += is_smooth ? tick * ticks.at(random.fraction()) : random.exponential(1 / rate);
        arrival = {time, sizes.draw(random)};
    }
    return arrivals;
}

bool passes_with_confidence(std::int64_t requests, std::int64_t misses, double on_time_target) {
    constexpr double doubt = 0.01;
    const auto n = static_cast<double>(requests);
    const double odds = (1 - on_time_target) / on_time_target;
    double log_term = n * std::log(on_time_target);
    double chance = std::exp(log_term);
    for (std::int64_t k = 0; k < misses && chance <= doubt; ++k) {
        log_term += std::log(odds * (n - static_cast<double>(k)) / static_cast<double>(k + 1));
        chance += std::exp(log_term);
    }
    return chance <= doubt;
}

SizeMix sizes_of(std::span<const Arrival> arrivals) {
    std::vector<SizeMix::Share> weights;
    weights.reserve(arrivals.size());
    for (const Arrival& arrival : arrivals) weights.push_back({arrival.items, 1});
    return SizeMix(std::move(weights));
}

}  // namespace berth
