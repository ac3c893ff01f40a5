#include "policies/accounting/split.hpp"

#include <algorithm>
#include <tuple>

namespace berth {

/// Adds to each claim its weight's share of `whole`, and to `unclaimed` what they leave.
void Splitter::share_out(Microjoules energy, std::span<const Claim> claims, double Claim::* weight,
                         double whole, Microjoules& unclaimed) {
    double claimed = 0;
    for (const Claim& claim : claims) claimed += claim.*weight;
    whole = std::max(whole, claimed);
    const auto part_of = [&](std::size_t i) -> Microjoules& {
        return i < claims.size() ? split_.claims[i] : unclaimed;
    };

    shortfalls_.clear();
    Microjoules left = energy;
    for (std::size_t i = 0; i <= claims.size(); ++i) {
        const double share = (i < claims.size() ? claims[i].*weight : whole - claimed) / whole;
        if (share <= 0) continue;
        const double exact = static_cast<double>(energy) * share;
        const Microjoules part = std::min(left, static_cast<Microjoules>(exact));
        shortfalls_.emplace_back(static_cast<double>(part) - exact, i);
        part_of(i) += part;
        left -= part;
    }
    if (left > 0) std::ranges::sort(shortfalls_);
    for (std::size_t i = 0; left > 0; ++i, --left) {
        ++part_of(shortfalls_[i % shortfalls_.size()].second);
    }
}

const Split& Splitter::by_reservation(Microjoules energy, std::span<const Claim> claims) {
    split_.claims.assign(claims.size(), 0);
    split_.unallocated = split_.other = 0;
    share_out(energy, claims, &Claim::reserved, 1, split_.unallocated);
    return split_;
}

const Split& Splitter::by_activity(Microjoules energy, Microjoules baseline, Seconds busy_seconds,
                                   std::span<const Claim> claims) {
    const Microjoules dynamic = energy - std::min(energy, baseline);
    std::ignore = by_reservation(energy - dynamic, claims);
    if (busy_seconds > 0 ||
        std::ranges::any_of(claims, [](const Claim& claim) { return claim.cpu_seconds > 0; })) {
        share_out(dynamic, claims, &Claim::cpu_seconds, busy_seconds, split_.other);
    } else {
        split_.unallocated += dynamic;
    }
    return split_;
}

}  // namespace berth
