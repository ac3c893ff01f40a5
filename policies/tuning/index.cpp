#include "policies/tuning/index.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace berth {
namespace {

constexpr double log_of_density_at_0 = -0.91893853320467274;

double density(double z) {
    return std::exp(log_of_density_at_0 - z * z / 2);
}

double distribution(double z) {
    return std::erfc(-z / std::numbers::sqrt2) / 2;
}

/// E[max(offer - N(0, deviation), 0)]
double expected_gain(double offer, double deviation) {
    constexpr double far = 6;
    if (std::abs(offer) >= far * deviation) return std::max(offer, 0.0);
    return deviation * density(offer / deviation) + offer * distribution(offer / deviation);
}

}  // namespace

LogH log_h(double z) {
    if (z > -5) {
        const double h = density(z) + z * distribution(z);
        return {std::log(h), distribution(z) / h};
    }
    // Laplace's continued fraction for Mills' ratio, less its first term, which would cancel.
    double rest = 0;
    for (int k = 40; k >= 1; --k) rest = k / (rest - z);
    return {log_of_density_at_0 - z * z / 2 + std::log(rest / (rest - z)), 1 / rest};
}

Index gittins_index(Posterior loss, double cost) {
    // From here on h(z) is z, to rounding.
    constexpr double dear = 2.3;
    const double goal = std::log(cost) - std::log(loss.deviation);
    if (goal > dear) {
        return {loss.mean + cost, loss.deviation > 0 ? -density(cost / loss.deviation) : 0, cost};
    }

    // log h rises and is concave, so Newton's method converges.
    double z = goal > log_of_density_at_0 ? std::exp(goal) - 0.39
                                          : -std::sqrt(2 * (log_of_density_at_0 - goal));
    LogH at = log_h(z);
    for (int step = 0; step < 20 && std::abs(at.value - goal) > 1e-14 * (1 - std::min(goal, 0.0));
         ++step) {
        z -= (at.value - goal) / at.slope;
        at = log_h(z);
    }
    return {loss.mean + loss.deviation * z,
            z > 0 ? -density(z) / distribution(z) : z - 1 / at.slope, loss.deviation / at.slope};
}

double log_expected_improvement(Posterior loss, double best) {
    return std::log(loss.deviation) + log_h((best - loss.mean) / loss.deviation).value;
}

double normal_quantile(double share) {
    // log Phi rises and is concave too.
    double z = -std::sqrt(-2 * std::log(share));
    for (int step = 0; step < 50; ++step) {
        const double change = std::log(distribution(z) / share) * distribution(z) / density(z);
        z -= change;
        if (std::abs(change) < 1e-10) break;
    }
    return z;
}

// For one who has a sure loss u above the mean, going on is worth Q, and the index is Q's root:
//     Q(u) = E[W(u + deviation Z)] - cost,  with W the next stage's max(Q, 0), or at the end max(u,
//     0).
// On a grid W is a sum of hinges, whose expectations are exact however small a stage's deviation.
std::vector<double> staged_indices(std::span<const Stage> stages) {
    constexpr std::size_t places = 128;
    constexpr double reach = 4.5;
    double variance = 0;
    double costs = 0;
    for (const auto& [deviation, cost] : stages) {
        variance += deviation * deviation;
        costs += cost;
    }
    const double lowest = -reach * std::sqrt(variance);
    const double spacing = (costs - 2 * lowest) / (places - 1);
    const auto offer_at = [&](std::size_t place) {
        return lowest + static_cast<double>(place) * spacing;
    };

    std::vector<double> indices(stages.size());
    std::array<double, places> gains{};
    std::array<double, places> bends{};
    for (std::size_t next = stages.size(); next-- > 0;) {
        const auto [deviation, cost] = stages[next];
        std::array<double, 2 * places> hinge{};
        for (std::size_t i = 0; i < hinge.size(); ++i) {
            hinge[i] = expected_gain((static_cast<double>(i) - places) * spacing, deviation);
        }
        for (std::size_t i = 0; i < places; ++i) {
            gains[i] =
                (next + 1 == stages.size() ? expected_gain(offer_at(i), deviation) : 0) - cost;
            for (std::size_t j = 0; j < places; ++j) gains[i] += bends[j] * hinge[places + i - j];
        }
        double slope = 0;
        std::size_t above = 1;
        for (std::size_t i = 0; i + 1 < places; ++i) {
            bends[i] = (std::max(gains[i + 1], 0.0) - std::max(gains[i], 0.0)) / spacing - slope;
            slope += bends[i];
            if (gains[i] <= 0) above = i + 1;
        }
        const double rise = gains[above] - gains[above - 1];
        indices[next] =
            offer_at(above) - spacing * (rise > 0 ? std::clamp(gains[above] / rise, 0.0, 1.0) : 0);
    }
    return indices;
}

}  // namespace berth
