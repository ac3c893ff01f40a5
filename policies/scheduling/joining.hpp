// Decides which waiting jobs join others on their slots, once every free slot has been given out.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policies/scheduling/admission.hpp"
#include "policies/scheduling/neighbours.hpp"

namespace berth {

/// For each lone sharer that a plan has covered, the job that is to join it now, if any is.
using PlannedPartners = std::map<JobId, std::optional<JobId>>;

struct Join {
    JobId job{};
    std::string reason;
};

/// The waiting job that adds most to the slot's throughput, if one fits and is expected to add any.
[[nodiscard]] std::optional<Join> choose_newcomer(SlotId slot, const Situation& at,
                                                  const Neighbours& neighbours,
                                                  const FreeSlots& free,
                                                  const PlannedPartners& partners);

}  // namespace berth
