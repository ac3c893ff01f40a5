#pragma once

#include "policies/simulation/holds.hpp"

namespace berth::analysis {

/// An estimate, for plans: a GPU between its resting power and its limit, and a model of the CPU.
[[nodiscard]] SlotPower power_of(const Slot& slot);

}  // namespace berth::analysis
