#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "policies/core/time.hpp"
#include "policies/placement/demand.hpp"
#include "policies/placement/free_slots.hpp"

namespace berth {

/// Slots that will be free again at some time, or `never` if nobody knows when.
struct Release {
    Time time = never;
    const Slots* slots = nullptr;
    const Demand* demand = nullptr;
    bool is_overrun = false;  ///< The holder has outrun its estimate, so the time is a mere guess.
};

/// EASY backfilling: the moment at which a blocked job is expected to fit, which no job that
/// overtakes it may put off.
class Reservation {
public:
    /// `releases` must cover all the slots that are not free. `free` is left as it was.
    Reservation(const Cluster& cluster, FreeSlots& free, const Demand& demand,
                std::vector<Release> releases);

    /// Whether a job may hold those slots, and that much memory in all, until `end`. If so, they
    /// are counted as gone.
    [[nodiscard]] bool admit(const Slots& slots, Bytes ram, Time end);

    /// When the blocked job should fit, or `never` if the estimates do not tell. It is in whole
    /// seconds, so that rounding errors do not move it from one decision to the next.
    [[nodiscard]] Time expected_start() const { return is_known_ ? std::round(start_) : never; }

private:
    /// `then` is what is free at `start_`, and `released` begins with the last to be released.
    void find_spare_beside(const Slots& slots, const Demand& demand, const FreeSlots& then,
                           std::span<const Release> released);

    const Pool* pool_;
    Time start_ = never;
    bool is_known_ = false;
    std::size_t spare_ = 0;  ///< Slots free at `start_` that the blocked job does not need.
    Bytes spare_ram_ = unlimited_bytes;
};

}  // namespace berth
