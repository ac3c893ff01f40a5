#pragma once

#include <optional>

#include "policies/cluster/scores.hpp"
#include "runtime/coordinator/crew.hpp"

namespace berth {

/// Runs the built-in probe on all slots at once, which is how jobs will load them. A slot whose
/// probe fails or hangs is named in a warning, and has no rates.
[[nodiscard]] IdVector<SlotId, std::optional<ProbeRates>> probe_slots(Crew& crew);

}  // namespace berth
