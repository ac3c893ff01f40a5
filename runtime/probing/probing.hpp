#pragma once

#include <optional>
#include <vector>

#include "policies/cluster/survey.hpp"
#include "runtime/workers/allocation.hpp"

namespace berth::runtime {

/// Runs the built-in probe on all slots at once, which is how jobs will load them. A slot whose
/// probe fails or hangs is named in a warning, and has no rates. Nor has one that the probe
/// cannot run on.
[[nodiscard]] SlotRates probe_slots(Allocation& allocation);

/// Times an all-reduce between pairs of slots at each level, one level at a time. Pairs that fail
/// are left out, with a warning.
[[nodiscard]] std::vector<LinkSample> probe_links(Allocation& allocation);

}  // namespace berth::runtime
