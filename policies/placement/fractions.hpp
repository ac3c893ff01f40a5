#pragma once

#include <optional>

#include "policies/placement/free_slots.hpp"

namespace berth {

/// Slots for a job that takes a fraction of each, a different one for each rank. It fills up slots
/// that other such jobs have begun, the fullest first, so that whole ones stay free.
[[nodiscard]] std::optional<Slots> pack_fraction(const FreeSlots& free, const Demand& demand);

/// For when no other job needs the room: a free slot, or else the emptiest.
[[nodiscard]] std::optional<Slots> spread_fraction(const FreeSlots& free, const Demand& demand);

}  // namespace berth
