#include "policies/serving/refusal.hpp"

#include <algorithm>
#include <cmath>

namespace berth {

Refusal::Refusal(Seconds latency_target, const ItemRate& items_per_second, const SizeMix& sizes,
                 double arrival_rate)
    : level_width_(latency_target / levels) {
    for (std::size_t level = 0; level < levels; ++level) {
        const double rate = items_per_second((static_cast<double>(level) + 0.5) * level_width_);
        levels_per_item_.at(level) = 1 / (rate * level_width_);
    }
    const double arrivals = arrival_rate * level_width_;
    double low = 0;
    double high = arrivals;
    constexpr int halvings = 16;
    for (int i = 0; i < halvings; ++i) {
        const double middle = (low + high) / 2;
        (integrate(sizes, arrivals, middle) > 0 ? low : high) = middle;
    }
    integrate(sizes, arrivals, high);
}

bool Refusal::admits(Seconds backlog, double items) const {
    const double level = backlog / level_width_;
    return level < levels &&
           harm(level, items * levels_per_item_.at(static_cast<std::size_t>(level))) < 1;
}

double Refusal::harm(double level, double jump) const {
    if (level + jump >= levels) return 1;
    const auto value_at = [&](double at) {
        const auto below = static_cast<std::size_t>(at);
        const double lower = misses_to_come_.at(below);
        return lower + (at - static_cast<double>(below)) * (misses_to_come_.at(below + 1) - lower);
    };
    return std::min(1.0, value_at(level + jump) - value_at(level));
}

/// Returns the slope at no backlog.
double Refusal::integrate(const SizeMix& sizes, double arrivals_per_level,
                          double misses_per_level) {
    constexpr int rounds = 3;
    double slope = 0;
    for (std::size_t level = levels; level-- > 0;) {
        const double middle = static_cast<double>(level) + 0.5;
        // The slope within a level is part of the harm that decides it.
        if (level + 1 == levels) slope = arrivals_per_level - misses_per_level;
        for (int round = 0; round < rounds; ++round) {
            misses_to_come_.at(level) = misses_to_come_.at(level + 1) - slope;
            const double expected = sizes.mean_of([&](std::size_t items) {
                return harm(middle, static_cast<double>(items) * levels_per_item_.at(level));
            });
            slope = arrivals_per_level * expected - misses_per_level;
        }
        misses_to_come_.at(level) = misses_to_come_.at(level + 1) - slope;
        if (slope < 0) {
            std::fill_n(misses_to_come_.begin(), level + 1, misses_to_come_.at(level + 1));
            break;
        }
    }
    return slope;
}

}  // namespace berth
