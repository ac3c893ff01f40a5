#pragma once

#include <deque>
#include <vector>

#include "policies/serving/traffic.hpp"

namespace berth {

/// The last few thousand requests, from which a router learns its traffic.
class RecentArrivals {
public:
    /// No arrival is kept for longer than `memory`.
    explicit RecentArrivals(Seconds memory) : memory_(memory) {}

    /// Returns whether so many arrivals are new that figures worked out earlier are out of date.
    [[nodiscard]] bool add(const Arrival& arrival);

    [[nodiscard]] bool are_enough() const { return arrivals_.size() >= fewest; }
    [[nodiscard]] const std::deque<Arrival>& all() const { return arrivals_; }

    /// `rate` and `sizes` require `are_enough`. The sizes are in a few classes of equal weight.
    [[nodiscard]] double rate() const;
    [[nodiscard]] SizeMix sizes() const;

private:
    static constexpr std::size_t fewest = 64;

    Seconds memory_;
    std::deque<Arrival> arrivals_;
    std::size_t arrivals_until_review_ = fewest;
    Time review_at_ = never;
};

}  // namespace berth
