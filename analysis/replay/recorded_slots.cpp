#include "analysis/replay/recorded_slots.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/text.hpp"

namespace berth::analysis {

LegCluster cluster_of(const RunSummary& run, LegId leg) {
    auto row = std::ranges::find(run.slots, leg, &record::SlotRow::leg);
    LegCluster result{.first_slot = static_cast<std::size_t>(row - run.slots.begin())};
    Cluster& cluster = result.cluster;
    for (NodeId node{}; row != run.slots.end() && row->leg == leg; ++row) {
        if (cluster.nodes.empty() || cluster.nodes[node].name != row->node) {
            const std::vector<std::string_view> switches = split(row->switches);
            node = cluster.nodes.add(
                {.name = row->node, .switches = {switches.begin(), switches.end()}});
            if (!std::isnan(row->node_ram_bytes)) {
                cluster.nodes[node].ram_bytes = row->node_ram_bytes;
            }
        }
        Slot slot{.node = node,
                  .number = row->number,
                  .cpu_threads = ratio_or_one(row->cpu_threads),
                  .island = row->island};
        if (row->is_gpu()) {
            const auto bytes =
                static_cast<std::uint64_t>(std::max<std::int64_t>(0, row->memory_bytes));
            slot = with_described_gpu(slot, {.uuid = row->uuid,
                                             .name = row->device,
                                             .memory_bytes = bytes,
                                             .board_share = ratio_or_one(row->board_share),
                                             .is_exclusive = row->exclusive != 0});
        } else {
            cluster.nodes[node].cpu_model = row->device;
        }
        cluster.slots.add(std::move(slot));
    }
    return result;
}

LinkCosts link_costs_in(const RunSummary& run) {
    LinkCosts costs;
    for (const record::LinkRow& link : run.links) {
        costs[static_cast<std::size_t>(link.level)] = ratio_or_one(link.cost);
    }
    return costs;
}

Scores scores_in(const LegCluster& leg, const RunSummary& run, ScoresAt moment) {
    Scores scores;
    for (const record::ScoreRow& row : run.score_changes) {
        const auto known = find_class(scores, row.job_class);
        const ClassId id = known ? *known
                                 : scores.add({row.job_class, IdVector<SlotId, double>(
                                                                  leg.cluster.slots.size(), 1.0)});
        const bool counts = moment == ScoresAt::end || row.source != record::ScoreSource::learnt;
        if (counts && leg.has(row.slot)) {
            scores[id].of[leg.own_id(row.slot)] = ratio_or_one(row.score);
        }
    }
    return scores.empty() ? equal_scores(leg.cluster) : scores;
}

Pool pool_in(const LegCluster& leg, const RunSummary& run, PoolId recorded) {
    std::set<SlotId> slots;
    std::set<std::string_view> devices;
    std::set<bool> kinds;
    for (const record::PoolRow& row : run.pools) {
        if (row.pool != recorded) continue;
        slots.insert(row.slot);
        devices.insert(run.slots[row.slot].device);
        kinds.insert(run.slots[row.slot].is_gpu());
    }
    IdVector<SlotId, int> likeness;
    int best = 0;
    for (const SlotId id : leg.cluster.slots.ids()) {
        const record::SlotRow& slot = run.slots[leg.recorded_id(id)];
        const std::array matches{kinds.contains(slot.is_gpu()), devices.contains(slot.device),
                                 slots.contains(slot.slot)};
        likeness.add(static_cast<int>(std::ranges::count(matches, true)));
        best = std::max(best, likeness[id]);
    }
    Pool pool;
    for (const int of_slot : likeness) pool.add(of_slot == best);
    return pool;
}

}  // namespace berth::analysis
