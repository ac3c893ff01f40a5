#include "policies/accounting/split.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>

namespace berth {
namespace {

/// The claims' parts, and last what is left of `whole` when theirs is taken out.
std::vector<Microjoules> share_out(Microjoules energy, std::span<const Claim> claims,
                                   double Claim::* weight, double whole) {
    std::vector<double> weights;
    weights.reserve(claims.size() + 1);
    for (const Claim& claim : claims) weights.push_back(claim.*weight);
    weights.push_back(std::max(0.0, whole - std::reduce(weights.begin(), weights.end())));
    return apportion(energy, weights);
}

}  // namespace

std::vector<Microjoules> apportion(Microjoules total, std::span<const double> weights) {
    const long double sum = std::accumulate(weights.begin(), weights.end(), 0.0L);
    assert(sum > 0);
    std::vector<Microjoules> parts;
    std::vector<std::pair<long double, std::size_t>> shortfalls;
    Microjoules left = total;
    for (const double weight : weights) {
        const long double exact = static_cast<long double>(total) * weight / sum;
        const Microjoules part = std::min(left, static_cast<Microjoules>(exact));
        if (weight > 0) {
            shortfalls.emplace_back(static_cast<long double>(part) - exact, parts.size());
        }
        parts.push_back(part);
        left -= part;
    }
    std::ranges::sort(shortfalls);
    for (std::size_t i = 0; left > 0; ++i, --left) {
        ++parts[shortfalls[i % shortfalls.size()].second];
    }
    return parts;
}

Split split_by_reservation(Microjoules energy, std::span<const Claim> claims) {
    Split split{.claims = share_out(energy, claims, &Claim::reserved, 1)};
    split.unallocated = split.claims.back();
    split.claims.pop_back();
    return split;
}

Split split_by_activity(Microjoules energy, Microjoules baseline, Seconds busy_seconds,
                        std::span<const Claim> claims) {
    const Microjoules dynamic = energy - std::min(energy, baseline);
    Split split = split_by_reservation(energy - dynamic, claims);
    if (busy_seconds <= 0 &&
        std::ranges::none_of(claims, [](const Claim& claim) { return claim.cpu_seconds > 0; })) {
        split.unallocated += dynamic;
        return split;
    }
    const auto parts = share_out(dynamic, claims, &Claim::cpu_seconds, busy_seconds);
    for (std::size_t i = 0; i < claims.size(); ++i) split.claims[i] += parts[i];
    split.other = parts.back();
    return split;
}

}  // namespace berth
