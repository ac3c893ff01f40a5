#include "policies/placement/speed_model.hpp"

#include <algorithm>
#include <map>

namespace berth {
namespace {

using SlotScores = IdVector<SlotId, double>;

void append_first(Slots& slots, const Slots& node, std::size_t count) {
    std::copy_n(node.begin(), count, std::back_inserter(slots));
}

/// `spread` nodes with `per_node` slots each; empty if too few nodes have room.
Slots spread_evenly(const SlotScores& score, const std::vector<Slots>& fastest_first,
                    std::size_t spread, std::size_t per_node) {
    std::vector<const Slots*> roomy;
    for (const Slots& node : fastest_first) {
        if (node.size() >= per_node) roomy.push_back(&node);
    }
    if (roomy.size() < spread) return {};
    std::ranges::stable_sort(roomy, {},
                             [&](const Slots* node) { return score[(*node)[per_node - 1]]; });
    Slots slots;
    for (std::size_t i = 0; i < spread; ++i) append_first(slots, *roomy[i], per_node);
    return slots;
}

/// Only the slowest slot sets the speed, so among those that are no slower than it has to be,
/// this takes the ones on the fewest nodes. Empty if there are too few slots.
Slots spread_anyhow(const SlotScores& score, std::vector<Slots> nodes, const Demand& demand) {
    const std::size_t ranks = demand.slots;
    const std::size_t step = demand.slots_per_rank;
    std::vector<double> rank_scores;  // of each rank that a node could hold
    for (const Slots& node : nodes) {
        for (std::size_t end = step; end <= node.size(); end += step) {
            rank_scores.push_back(score[node[end - 1]]);
        }
    }
    if (rank_scores.size() < ranks / step) return {};
    const auto cutoff = rank_scores.begin() + static_cast<std::ptrdiff_t>(ranks / step - 1);
    std::nth_element(rank_scores.begin(), cutoff, rank_scores.end());
    for (Slots& node : nodes) {
        std::erase_if(node, [&](SlotId slot) { return score[slot] > *cutoff; });
        node.resize(node.size() - node.size() % step);
    }
    std::ranges::stable_sort(nodes, std::greater{}, &Slots::size);
    Slots slots;
    for (const Slots& node : nodes) {
        append_first(slots, node, std::min(node.size(), ranks - slots.size()));
    }
    return slots;
}

/// The sets within one node that has room, whose slots are fastest first.
void add_sets_on(const Interconnect& interconnect, const Slots& node, std::size_t ranks,
                 std::vector<Slots>& sets) {
    append_first(sets.emplace_back(), node, ranks);
    if (interconnect.level_of(sets.back()) == island_level) return;
    std::map<std::uint32_t, Slots> islands;
    for (const SlotId slot : node) islands[interconnect.group(island_level, slot)].push_back(slot);
    for (const auto& [island, slots] : islands) {
        if (slots.size() >= ranks) append_first(sets.emplace_back(), slots, ranks);
    }
}

void add_sets_across(const SlotScores& score, std::vector<Slots> nodes, const Demand& demand,
                     std::vector<Slots>& sets) {
    if (demand.shape == Shape::any) {
        sets.push_back(spread_anyhow(score, std::move(nodes), demand));
        return;
    }
    for (std::size_t spread = 2; spread <= std::min(demand.slots, nodes.size()); ++spread) {
        if (demand.slots % (spread * demand.slots_per_rank) == 0) {
            sets.push_back(spread_evenly(score, nodes, spread, demand.slots / spread));
        }
    }
}

std::vector<Slots> fastest_in_clique(const SpeedModel& model, const SlotScores& score,
                                     const Demand& demand, std::vector<Slots> nodes,
                                     const FreeRam& ram) {
    const Interconnect& interconnect = model.interconnect;
    std::vector<Slots> sets;
    for (Slots& node : nodes) {
        std::ranges::sort(node, {}, [&](SlotId slot) { return std::pair(score[slot], slot); });
        const std::size_t room =
            ram.room_on(model.cluster.slots[node.front()].node, node.size(), demand.ram_per_slot);
        if (room >= demand.slots) add_sets_on(interconnect, node, demand.slots, sets);
        node.resize(room);
    }
    if (demand.slots == 1) return sets;

    std::erase(nodes, Slots{});
    for (std::size_t level = network_level; level + 1 < interconnect.levels(); ++level) {
        std::map<std::uint32_t, std::vector<Slots>> groups;
        for (const Slots& node : nodes) {
            groups[interconnect.group(level, node.front())].push_back(node);
        }
        for (auto& [group, members] : groups) {
            add_sets_across(score, std::move(members), demand, sets);
        }
    }
    add_sets_across(score, std::move(nodes), demand, sets);
    std::erase(sets, Slots{});
    for (Slots& set : sets) std::ranges::sort(set);
    return sets;
}

std::map<std::size_t, std::vector<Slots>> by_clique(const Cluster& cluster,
                                                    std::vector<Slots> nodes) {
    std::map<std::size_t, std::vector<Slots>> cliques;
    for (Slots& rest : nodes) {
        while (!rest.empty()) {
            const std::size_t clique = cluster.slots[rest.front()].clique;
            const auto others = std::ranges::partition(
                rest, [&](SlotId slot) { return cluster.slots[slot].clique == clique; });
            Slots later(others.begin(), others.end());
            rest.resize(rest.size() - later.size());
            cliques[clique].push_back(std::exchange(rest, std::move(later)));
        }
    }
    return cliques;
}

}  // namespace

double SpeedModel::worst_score(ClassId job_class, const Slots& slots) const {
    double worst = 0;
    for (const SlotId slot : slots) worst = std::max(worst, scores[job_class].of[slot]);
    return worst;
}

double SpeedModel::slowdown(const Sensitivity& sensitivity, const Slots& slots) const {
    return worst_score(sensitivity.job_class, slots) *
           interconnect.penalty(interconnect.level_of(slots), sensitivity.locality_penalty);
}

std::vector<Slots> SpeedModel::fastest_sets(ClassId job_class, const Demand& demand,
                                            std::vector<Slots> nodes, const FreeRam& ram) const {
    const SlotScores& score = scores[job_class].of;
    if (demand.slots == 1) return fastest_in_clique(*this, score, demand, std::move(nodes), ram);
    std::vector<Slots> sets;
    for (auto& [clique, its_nodes] : by_clique(cluster, std::move(nodes))) {
        std::ranges::move(fastest_in_clique(*this, score, demand, std::move(its_nodes), ram),
                          std::back_inserter(sets));
    }
    return sets;
}

}  // namespace berth
