#pragma once

#include <optional>

#include "policies/placement/demand.hpp"
#include "policies/placement/free_slots.hpp"

namespace berth {

/// Slots on as few nodes as possible, blind to scores: the fullest node that has room, or else
/// the emptiest nodes. Gives nothing only if no set of free slots meets the demand, so it is also
/// the test of whether a job fits.
[[nodiscard]] std::optional<Slots> pack(const FreeSlots& free, const Demand& demand);

/// Packs the job among the slots of one index, whatever their cliques.
[[nodiscard]] std::optional<Slots> pack(const FreeSlots::Index& free, const FreeRam& ram,
                                        const Demand& demand);

}  // namespace berth
