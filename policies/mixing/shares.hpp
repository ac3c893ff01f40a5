#pragma once

#include <span>
#include <vector>

namespace berth {

struct Taker {
    double room = 0;  ///< The largest share that the variant can carry; 0 without a replica.
    double cost = 0;  ///< The cost if the variant took all requests.
    double accuracy = 0;
};

/// The shares of least cost whose mean accuracy is at least `least_accuracy`, as nearly as the
/// takers allow. If all the room is too little, some takers get more than their room. Requires a
/// taker with room.
[[nodiscard]] std::vector<double> cheapest_shares(std::span<const Taker> takers,
                                                  double least_accuracy);

}  // namespace berth
