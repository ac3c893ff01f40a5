#include "policies/sizing/market.hpp"

#include <algorithm>

namespace berth {
namespace {

/// Sums of prices that are equal on paper may differ by this much.
constexpr double rounding = 1e-9;

/// The pool after `counts`, as an odometer would have it. False after the last.
bool advance(const Market& market, double usd_per_hour, std::size_t step, Counts& counts) {
    for (std::size_t type = 0; type < counts.size(); ++type) {
        const std::size_t most = market.types[type].most;
        if (counts[type] < most) {
            counts[type] = std::min(most, counts[type] + step);
            if (market.price_of(counts) <= usd_per_hour + rounding) return true;
        }
        counts[type] = 0;
    }
    return false;
}

}  // namespace

double Market::price_of(const Counts& counts) const {
    double sum = 0;
    for (std::size_t type = 0; type < types.size(); ++type) {
        sum += static_cast<double>(counts[type]) * types[type].usd_per_hour;
    }
    return sum;
}

std::vector<ReplicaCount> Market::pool_of(const Counts& counts) const {
    std::vector<ReplicaCount> pool;
    for (std::size_t type = 0; type < types.size(); ++type) {
        if (counts[type] > 0) {
            pool.push_back({types[type].model, counts[type] * types[type].replicas});
        }
    }
    return pool;
}

Market::Listing Market::pools_within(double usd_per_hour, std::size_t most) const {
    const std::size_t widest = std::ranges::max(types, {}, &InstanceType::most).most;
    for (std::size_t step = 1;; step += 1 + step / 4) {
        Listing listing{.is_complete = step == 1};
        for (Counts counts(types.size());
             listing.pools.size() <= most && advance(*this, usd_per_hour, step, counts);) {
            listing.pools.push_back(counts);
        }
        if (listing.pools.size() > most && step < widest) continue;
        listing.is_complete &= listing.pools.size() <= most;
        std::ranges::stable_sort(listing.pools, {},
                                 [&](const Counts& counts) { return price_of(counts); });
        return listing;
    }
}

}  // namespace berth
