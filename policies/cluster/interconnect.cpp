#include "policies/cluster/interconnect.hpp"

#include <algorithm>
#include <array>

namespace berth {
namespace {

// Guesses for links that were not measured. A typical job spends a tenth of its time in
// collectives, so a network eight times as slow as an island gives PAL's penalty.
constexpr double typical_share = 0.1;
constexpr double usual_network_cost = 8;
constexpr double usual_cost_of_one_more_level = 1.25;

/// Leaving a node is never taken to be free, whatever a noisy measurement says.
constexpr double least_network_cost = 1.05;

template <typename KeyOf>
IdVector<SlotId, std::uint32_t> groups_by(const Cluster& cluster, KeyOf key_of) {
    std::map<decltype(key_of(Slot{})), std::uint32_t> numbers;
    IdVector<SlotId, std::uint32_t> groups;
    for (const Slot& slot : cluster.slots) {
        groups.add(numbers.try_emplace(key_of(slot), static_cast<std::uint32_t>(numbers.size()))
                       .first->second);
    }
    return groups;
}

std::vector<double> costs_of(std::size_t levels, const LinkCosts& measured) {
    std::vector<double> costs{1};
    for (std::size_t level = node_level; level < levels; ++level) {
        const auto known = measured.lower_bound(level);
        double cost = level == network_level ? usual_network_cost
                                             : costs.back() * usual_cost_of_one_more_level;
        // A guess gives way to what was measured at its level or, if that is less, above it.
        if (known != measured.end()) {
            cost = known->first == level ? known->second : std::min(cost, known->second);
        }
        costs.push_back(std::max(costs.back(), cost));
        if (level == network_level) costs.back() = std::max(costs.back(), least_network_cost);
    }
    return costs;
}

}  // namespace

std::string crossing_at(std::size_t level) {
    constexpr std::array names{"slots", "islands", "nodes", "switches", "racks"};
    return level < names.size() ? names.at(level) : "level" + std::to_string(level);
}

Interconnect::Interconnect(const Cluster& cluster, const LinkCosts& measured) {
    groups_.push_back(
        groups_by(cluster, [](const Slot& slot) { return std::pair(slot.node, slot.island); }));
    groups_.push_back(groups_by(cluster, [](const Slot& slot) { return slot.node; }));
    do {
        // A node whose switches end below this level stays in the group of its highest.
        const std::size_t height = groups_.size() - network_level;
        const bool is_top = groups_.size() + 1 == most_levels ||
                            std::ranges::none_of(cluster.nodes, [&](const Node& node) {
                                return node.switches.size() > height;
                            });
        groups_.push_back(groups_by(cluster, [&](const Slot& slot) {
            const std::vector<std::string>& switches = cluster.nodes[slot.node].switches;
            return is_top || switches.empty() ? ""
                                              : switches[std::min(height, switches.size() - 1)];
        }));
    } while (std::ranges::max(groups_.back()) > 0);

    costs_ = costs_of(levels(), measured);
    for (const double cost : costs_) reach_.push_back((cost - 1) / (costs_[network_level] - 1));
    // No job can be slowed by more than its links are.
    typical_penalty_ = std::min(default_locality_penalty, costs_[network_level]);
    if (costs_[network_level] > usual_network_cost) {
        typical_penalty_ = penalty_from_share(typical_share, island_level);
    }
}

std::size_t Interconnect::level_of(const Slots& slots) const {
    std::size_t level = island_level;
    for (const SlotId slot : slots) {
        while (group(level, slot) != group(level, slots.front())) ++level;
    }
    return level;
}

double Interconnect::penalty_from_share(double share, std::size_t level_seen) const {
    const double collectives_in_island = share / costs_[level_seen];
    return 1 + collectives_in_island / (1 - share + collectives_in_island) *
                   (costs_[network_level] - 1);
}

}  // namespace berth
