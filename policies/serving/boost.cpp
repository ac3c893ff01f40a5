#include "policies/serving/boost.hpp"

#include <cmath>
#include <numbers>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

std::vector<GittinsRank::Atom> tilted(SizeAtoms sizes, double tilt) {
    std::vector<GittinsRank::Atom> atoms;
    for (const auto& atom : sizes) {
        atoms.push_back({std::expm1(tilt * atom.size), atom.weight, std::exp(tilt * atom.size)});
    }
    return atoms;
}

}  // namespace

Seconds boost_for(Seconds size, double gamma, double servers) {
    const double x = std::max(gamma * size / servers, 1e-300);
    return -(x < std::numbers::ln2 ? std::log(-std::expm1(-x)) : std::log1p(-std::exp(-x))) / gamma;
}

double tail_decay_rate(SizeAtoms sizes, double arrival_rate, double servers) {
    constexpr double largest_exponent = 700;
    constexpr double precision = 1e-13;
    const auto is_above_root = [&](double gamma) {
        double growth = 0;
        for (const auto& atom : sizes) {
            growth +=
                atom.weight * (arrival_rate * std::expm1(gamma * atom.size / servers) - gamma);
        }
        return growth > 0;
    };
    double high = largest_exponent * servers / sizes.back().size;
    for (double low = high * 1e-18; high > low * (1 + precision);) {
        const double middle = std::sqrt(low * high);
        (is_above_root(middle) ? high : low) = middle;
    }
    return high;
}

double replayed_decay_rate(std::span<const Seconds> gaps, std::span<const Seconds> sizes,
                           double servers) {
    std::vector<Seconds> backlogs;
    Seconds backlog = 0;
    backlogs.reserve(gaps.size());
    for (std::size_t i = 0; i < gaps.size(); ++i) {
        backlogs.push_back(backlog = std::max(0.0, backlog - gaps[i]) + sizes[i] / servers);
    }
    const auto tail = backlogs.end() - std::ssize(backlogs) / 10 - 1;
    std::ranges::nth_element(backlogs, tail);
    const Seconds excess = mean({tail, backlogs.end()}) - *tail;
    return excess > 0 ? 1 / excess : never;
}

GammaGittins::GammaGittins(SizeAtoms sizes, double gamma, double servers)
    : gamma_(gamma),
      tilt_(gamma / servers),
      largest_(sizes.back().size),
      tilted_(tilted(sizes, tilt_)) {}

Seconds GammaGittins::boost_at(Seconds age) const {
    if (age >= largest_) return 0;
    return -std::log(tilted_.at(std::expm1(tilt_ * age))) / gamma_;
}

}  // namespace berth
