#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "policies/core/random.hpp"
#include "policies/placement/batch.hpp"
#include "policies/placement/binning.hpp"
#include "policies/placement/free_slots.hpp"
#include "policies/placement/pal.hpp"

namespace berth {

enum class PlacementPolicy : std::uint8_t {
    joint,
    pal,
    pm_first,
    packed,
    packed_sticky,
    random,
    random_sticky
};
constexpr auto names_of(PlacementPolicy /*tag*/) {
    return std::to_array<std::string_view>(
        {"joint", "pal", "pm-first", "packed", "packed-sticky", "random", "random-sticky"});
}

/// A sticky policy leaves a running job where it is. The others place afresh any that checkpoints.
[[nodiscard]] constexpr bool is_sticky(PlacementPolicy policy) {
    return policy == PlacementPolicy::packed_sticky || policy == PlacementPolicy::random_sticky;
}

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
    [[nodiscard]] bool uses_bins() const {
        return policy_ == PlacementPolicy::pal || policy_ == PlacementPolicy::pm_first;
    }

    PlacementPolicy policy_;
    IdVector<ClassId, Bins> bins_;
    Random random_;
};

}  // namespace berth
