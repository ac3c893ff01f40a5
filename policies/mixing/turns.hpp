#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

namespace berth {

/// Deals requests out among variants, each of which stays within about one request of its share.
class Turns {
public:
    explicit Turns(std::size_t variants) : owed_(variants) {}

    /// Requires a weight above 0. The weights may change from one request to the next.
    [[nodiscard]] std::size_t next(std::span<const double> weights) {
        const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
        std::size_t chosen = owed_.size();
        for (std::size_t i = 0; i < owed_.size(); ++i) {
            owed_[i] += weights[i] / total;
            if (weights[i] > 0 && (chosen == owed_.size() || owed_[i] > owed_[chosen])) chosen = i;
        }
        --owed_[chosen];
        return chosen;
    }

    /// Among the variants that have replicas. If none has any, the one with the largest share.
    [[nodiscard]] std::size_t next_served(std::vector<double> shares, const auto& has_replicas) {
        constexpr double stand_in = 1e-9;
        const auto largest = std::ranges::max_element(shares) - shares.begin();
        for (std::size_t i = 0; i < shares.size(); ++i) {
            shares[i] = has_replicas(i) ? shares[i] + stand_in : 0;
        }
        return std::ranges::max(shares) > 0 ? next(shares) : static_cast<std::size_t>(largest);
    }

private:
    std::vector<double> owed_;
};

}  // namespace berth
