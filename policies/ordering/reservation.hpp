#pragma once

#include <vector>

#include "policies/core/time.hpp"
#include "policies/placement/demand.hpp"
#include "policies/placement/free_slots.hpp"

namespace berth {

/// Slots that will be free again at some time, or `never` if nobody knows when.
struct Release {
    Time time = never;
    const Slots* slots = nullptr;
};

/// EASY backfilling: the moment at which a blocked job is expected to fit, which no job that
/// overtakes it may put off.
class Reservation {
public:
    /// `releases` are of all the slots that are not free. `free` is left as it was.
    Reservation(const Cluster& cluster, FreeSlots& free, const Demand& demand,
                std::vector<Release> releases);

    /// Whether a job may hold those slots until `end`. If so, they are counted as gone.
    [[nodiscard]] bool admit(const Slots& slots, Time end);

private:
    const Pool* pool_;
    Time start_ = never;
    std::size_t spare_ =
        0;  ///< Slots that will be free then, and that the blocked job does not need.
};

}  // namespace berth
