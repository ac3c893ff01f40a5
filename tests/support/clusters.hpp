#pragma once

#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "policies/ordering/orders.hpp"
#include "policies/placement/rules.hpp"
#include "policies/placement/speed_model.hpp"

namespace berth::testing {

inline constexpr Seconds hour = seconds_per_hour;

inline PlacementPolicy placement_named(std::string_view name) {
    return static_cast<PlacementPolicy>(
        std::ranges::find(placement_rules, name, &PlacementRule::name) - placement_rules.begin());
}

inline QueueOrder order_named(std::string_view name) {
    return static_cast<QueueOrder>(std::ranges::find(queue_orders, name, &NamedOrder::name) -
                                   queue_orders.begin());
}

/// Nodes with that many CPU slots each, and one pool that holds them all.
inline Cluster cluster_of(const std::vector<int>& slots_per_node) {
    Cluster cluster;
    for (const int count : slots_per_node) {
        const NodeId node = cluster.nodes.add({"n" + std::to_string(cluster.nodes.size())});
        for (int number = 0; number < count; ++number) cluster.slots.add({node, number});
    }
    cluster.pools.add(cluster.pool_of("cpu", 0));
    return cluster;
}

inline constexpr ClassId sensitive{0};
inline constexpr ClassId insensitive{1};

/// The sensitive class has these scores, and the insensitive one scores 1 everywhere.
inline Scores scores_of(const std::vector<double>& scores) {
    return Scores({{"compute", IdVector<SlotId, double>(scores)},
                   {"memory", IdVector<SlotId, double>(scores.size(), 1.0)}});
}

inline Slots slots(std::initializer_list<std::size_t> numbers) {
    Slots ids;
    for (const std::size_t number : numbers) ids.push_back(id_at<SlotId>(number));
    return ids;
}

class Dice {
public:
    explicit Dice(unsigned seed) : engine_(seed) {}

    std::size_t below(std::size_t limit) { return engine_() % limit; }
    int between(int least, int most) { return std::uniform_int_distribution(least, most)(engine_); }
    double real(double least, double most) {
        return std::uniform_real_distribution(least, most)(engine_);
    }
    bool one_in(std::size_t odds) { return below(odds) == 0; }

    Cluster cluster(int most_nodes, int most_slots) {
        std::vector<int> sizes(static_cast<std::size_t>(between(1, most_nodes)));
        for (int& size : sizes) size = between(1, most_slots);
        return cluster_of(sizes);
    }

    Cluster with_topology(Cluster cluster) {
        for (Slot& slot : cluster.slots) slot.island = between(0, 1);
        for (Node& node : cluster.nodes) node.switches = {one_in(2) ? "left" : "right", "top"};
        return cluster;
    }

    /// Mostly near 1, with the odd straggler.
    Scores scores(const Cluster& cluster) {
        std::vector<double> scores(cluster.slots.size());
        for (double& score : scores) score = one_in(5) ? real(1.3, 3) : real(0.9, 1.15);
        return scores_of(scores);
    }

private:
    std::mt19937 engine_;
};

}  // namespace berth::testing
