#include "policies/cluster/link_survey.hpp"

#include <set>

#include "policies/core/statistics.hpp"

namespace berth {

std::vector<Slots> pairs_at(std::size_t level, const Cluster& cluster,
                            const Interconnect& interconnect) {
    std::map<std::tuple<std::uint32_t, bool, std::size_t>, Slots> unpaired;
    std::set<NodeId> used;
    std::vector<Slots> pairs;
    for (const SlotId id : cluster.slots.ids()) {
        const Slot& slot = cluster.slots[id];
        const bool is_mig_device = slot.gpu && slot.gpu->is_mig_device();
        if (used.contains(slot.node) || !slot.runs_built_ins() || is_mig_device) continue;
        Slots& waiting =
            unpaired[{interconnect.group(level, id), slot.gpu.has_value(), slot.clique}];
        std::erase_if(waiting,
                      [&](SlotId other) { return used.contains(cluster.slots[other].node); });
        const auto partner = std::ranges::find(
            waiting, level, [&](SlotId other) { return interconnect.level_of({other, id}); });
        if (partner == waiting.end()) {
            waiting.push_back(id);
            continue;
        }
        pairs.push_back({*partner, id});
        used.insert({cluster.slots[*partner].node, slot.node});
    }
    return pairs;
}

std::map<std::size_t, double> median_bandwidths(const std::vector<LinkSample>& samples) {
    std::map<std::size_t, std::vector<double>> by_level;
    for (const LinkSample& sample : samples) {
        by_level[sample.level].push_back(sample.gigabytes_per_second);
    }
    std::map<std::size_t, double> medians;
    for (const auto& [level, bandwidths] : by_level) medians[level] = median(bandwidths);
    return medians;
}

LinkCosts link_costs_of(const std::vector<LinkSample>& samples) {
    const std::map<std::size_t, double> bandwidths = median_bandwidths(samples);
    LinkCosts costs;
    if (bandwidths.empty() || bandwidths.begin()->first >= network_level) return costs;
    for (const auto& [level, bandwidth] : bandwidths) {
        if (level != island_level) costs[level] = bandwidths.begin()->second / bandwidth;
    }
    return costs;
}

}  // namespace berth
