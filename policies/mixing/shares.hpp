#pragma once

#include <span>
#include <vector>

namespace berth {

struct Taker {
    double room = 0;  ///< The largest share that it can carry; 0 if it has no replica.
    double cost = 0;  ///< If it took all.
    double accuracy = 0;
};

/// The shares of least cost whose mean accuracy is at least `least_accuracy`, as nearly as the
/// takers allow. If they lack the room, some get more than theirs. Requires one with room.
[[nodiscard]] std::vector<double> cheapest_shares(std::span<const Taker> takers,
                                                  double least_accuracy);

}  // namespace berth
