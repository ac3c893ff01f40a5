// Turns what admission decided about each lane of the queue into a reason for each waiting job.
#pragma once

#include <cstddef>
#include <vector>

#include "policies/scheduling/admission.hpp"
#include "policies/scheduling/slot_health.hpp"

namespace berth {

/// The first `most` jobs of the queue, in its order. `resting` lists the slots that are out of
/// `free` only until their rest is over, the earliest first.
[[nodiscard]] std::vector<Wait> queue_waits(const ReadyQueue& queue, const Refusals& refusals,
                                            const FreeSlots& free,
                                            const std::vector<RestingSlot>& resting,
                                            std::size_t most);

}  // namespace berth
