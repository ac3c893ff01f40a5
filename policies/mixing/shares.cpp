#include "policies/mixing/shares.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "policies/core/time.hpp"

namespace berth {
namespace {

constexpr double negligible = 1e-12;

struct Move {
    std::size_t from = 0;
    std::size_t to = 0;
};

/// The one that buys accuracy most cheaply.
std::optional<Move> best_move(std::span<const Taker> takers, std::span<const double> shares,
                              std::span<const double> rooms) {
    std::optional<Move> best;
    double least = never;
    for (std::size_t from = 0; from < takers.size(); ++from) {
        for (std::size_t to = 0; to < takers.size(); ++to) {
            const double gain = takers[to].accuracy - takers[from].accuracy;
            if (gain <= 0 || shares[from] < negligible || rooms[to] - shares[to] < negligible) {
                continue;
            }
            if (const double price = (takers[to].cost - takers[from].cost) / gain; price < least) {
                least = price;
                best = {from, to};
            }
        }
    }
    return best;
}

}  // namespace

std::vector<double> cheapest_shares(std::span<const Taker> takers, double least_accuracy) {
    std::vector<double> rooms;
    rooms.reserve(takers.size());
    for (const Taker& taker : takers) rooms.push_back(taker.room);
    const double total = std::reduce(rooms.begin(), rooms.end());
    for (double& room : rooms) room /= std::min(total, 1.0);

    std::vector<std::size_t> order(takers.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(takers[i].cost, i); });
    std::vector<double> shares(takers.size());
    double lack = least_accuracy;
    for (double left = 1; const std::size_t i : order) {
        left -= shares[i] = std::min(left, rooms[i]);
        lack -= shares[i] * takers[i].accuracy;
    }

    // Accuracy comes before room, so in the end the most accurate takes whatever it must.
    const auto finest = std::ranges::max_element(
        takers, {}, [](const Taker& taker) { return taker.room > 0 ? taker.accuracy : -never; });
    double& its_room = rooms[static_cast<std::size_t>(finest - takers.begin())];
    while (lack > negligible) {
        const std::optional<Move> move = best_move(takers, shares, rooms);
        if (!move) {
            if (std::exchange(its_room, never) == never) break;
            continue;
        }
        const auto [from, to] = *move;
        const double gain = takers[to].accuracy - takers[from].accuracy;
        const double moved = std::min({shares[from], rooms[to] - shares[to], lack / gain});
        shares[from] -= moved;
        shares[to] += moved;
        lack -= moved * gain;
    }
    return shares;
}

}  // namespace berth
