// A leg's slots, scores and pools, as the policies take them.
#pragma once

#include <cstdint>

#include "analysis/costs/run_summary.hpp"
#include "policies/cluster/interconnect.hpp"
#include "policies/cluster/scores.hpp"

namespace berth::analysis {

/// One leg's slots, which have consecutive ids in the record and are numbered from 0 here.
struct LegCluster {
    Cluster cluster;
    std::size_t first_slot = 0;

    [[nodiscard]] SlotId own_id(SlotId recorded) const {
        return id_at<SlotId>(index_of(recorded) - first_slot);
    }
    [[nodiscard]] SlotId recorded_id(SlotId own) const {
        return id_at<SlotId>(index_of(own) + first_slot);
    }
    [[nodiscard]] bool has(SlotId recorded) const {
        return index_of(recorded) >= first_slot && cluster.slots.has(own_id(recorded));
    }
};

[[nodiscard]] LegCluster cluster_of(const RunSummary& run, LegId leg);

[[nodiscard]] LinkCosts link_costs_in(const RunSummary& run);

enum class ScoresAt : std::uint8_t { start, end };

/// The classes are the same for every leg and moment. One that only another leg scored runs equally
/// well on all this leg's slots.
[[nodiscard]] Scores scores_in(const LegCluster& leg, const RunSummary& run, ScoresAt moment);

/// A recorded pool among a leg's slots. Another leg's pool becomes the slots of the same models, or
/// failing those the GPUs or the CPUs, or failing those all.
[[nodiscard]] Pool pool_in(const LegCluster& leg, const RunSummary& run, PoolId recorded);

/// A ratio that a damaged record may hold, or 1 if it is none.
[[nodiscard]] inline double ratio_or_one(double value) {
    return value > 1e-9 && value < 1e9 ? value : 1;
}

}  // namespace berth::analysis
