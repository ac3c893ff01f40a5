// Which requests to refuse so that the fewest are missed in the long run.
//
// The pool is taken as one queue whose backlog v, in seconds, drains at a rate of 1, and to which a
// request adds a jump that depends on its size and on v. With V(v) the misses to come, beyond their
// steady rate g, a request is worth taking while V(v + jump) - V(v) is below the 1 that refusing it
// costs. V solves
//
//     V'(v) = rate x E[min(1, V(v + jump) - V(v))] - g,      V'(0) = 0
//
// which is integrated down from the latency target, with g found by bisection. At a light load V is
// flat, and only the hopeless are refused. Near capacity, the largest go first.
#pragma once

#include <array>
#include <functional>

#include "policies/serving/traffic.hpp"

namespace berth {

class Refusal {
public:
    /// The items a second that the whole pool serves when the backlog is that long.
    using ItemRate = std::function<double(Seconds backlog)>;

    Refusal(Seconds latency_target, const ItemRate& items_per_second, const SizeMix& sizes,
            double arrival_rate);

    /// A wider item than those in `sizes` counts as more than one.
    [[nodiscard]] bool admits(Seconds backlog, double items) const;

private:
    static constexpr std::size_t levels = 48;

    [[nodiscard]] double harm(double level, double jump) const;
    double integrate(const SizeMix& sizes, double arrivals_per_level, double misses_per_level);

    Seconds level_width_;
    std::array<double, levels> levels_per_item_{};
    std::array<double, levels + 1> misses_to_come_{};
};

}  // namespace berth
