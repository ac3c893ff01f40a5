#pragma once

#include <cstdint>

#include "policies/placement/binning.hpp"
#include "policies/placement/rules.hpp"

namespace berth {

/// Decides where a batch's jobs go.
class Placer {
public:
    /// PAL and PM-First bin the scores once, here.
    Placer(PlacementPolicy policy, const Scores& scores, BinCount bin_count, std::uint64_t seed);

    /// The batch's placements are valid and taken from `free`, before and after.
    void place(const SpeedModel& model, FreeSlots& free, Batch& batch);

private:
    void place_in_turn(const SpeedModel& model, FreeSlots& free, Batch& batch);
    [[nodiscard]] Slots choose(const FreeSlots& free, const Placement& job);
    [[nodiscard]] bool uses_bins() const { return rule_of(policy_).uses_bins; }

    PlacementPolicy policy_;
    IdVector<ClassId, Bins> bins_;
    Random random_;
};

}  // namespace berth
