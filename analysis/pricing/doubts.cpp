#include "analysis/pricing/doubts.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/errors.hpp"

namespace berth::analysis {
namespace {

/// Lignite alone is about 1200 g/kWh, which is 1.2 in kg and 2.6 in lb.
constexpr double least_grams_per_kwh = 3;
constexpr double most_grams_per_kwh = 1500;

/// Wholesale prices peak at several dollars a kWh, but none stays there.
constexpr double least_usd_per_kwh = 0.001;
constexpr double most_usual_usd_per_kwh = 2;
constexpr double most_usd_per_kwh = 10;

}  // namespace

void Doubts::raise(const std::string& problem) const {
    if (provenance_ == Provenance::given) throw InputError(problem);
    warnings_->push_back(fmt::format("priced as when it was run, although {}", problem));
}

double highest_plausible(Quantity quantity) {
    return quantity == Quantity::price ? most_usd_per_kwh : most_grams_per_kwh;
}

std::optional<std::string> why_implausible(Quantity quantity, std::span<const double> values) {
    // Zero is the same in every unit.
    std::vector<double> sizes;
    for (const double value : values) {
        if (value != 0) sizes.push_back(std::abs(value));
    }
    if (sizes.empty()) return std::nullopt;
    std::ranges::sort(sizes);

    const bool is_price = quantity == Quantity::price;
    const auto too = [&](double value, std::string_view way) {
        return fmt::format("{:g} is too {} for {}", value, way,
                           is_price ? "dollars a kWh" : "g/kWh");
    };
    const double usual = sizes[sizes.size() / 2];
    if (is_price && usual > most_usual_usd_per_kwh) return too(usual, "high");
    if (sizes.back() > highest_plausible(quantity)) return too(sizes.back(), "high");
    if (sizes.back() < (is_price ? least_usd_per_kwh : least_grams_per_kwh)) {
        return too(sizes.back(), "low");
    }
    return std::nullopt;
}

}  // namespace berth::analysis
