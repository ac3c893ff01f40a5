// Who held a slot, and when. At each moment, a held slot is divided among its tenants in proportion
// to the fractions that they asked for, so a lone tenant has all of it.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "policies/core/ids.hpp"
#include "policies/core/time.hpp"

namespace berth {

/// One rank's time on one slot.
struct Holding {
    SlotId slot{};
    Interval interval;
    JobId job{};
    double fraction = 1;  ///< What it asked for. A job with `share = true` asks for 1.
};

/// What one holding had of some interval.
struct Portion {
    std::size_t holding = 0;  ///< Its number, in the order in which the holdings were given.
    JobId job{};
    double fraction = 1;
    Interval held;
    Seconds slot_seconds = 0;    ///< Its share of the slot, summed over `held`.
    Seconds shared_seconds = 0;  ///< The part of `held` for which it had a neighbour.
};

class Tenancies {
public:
    Tenancies(std::size_t slot_count, const std::vector<Holding>& holdings);

    void grow_to(std::size_t slot_count);

    /// Returns the holding's number. Its end may be `never`, until `end` gives it one.
    std::size_t add(const Holding& holding);
    void end(SlotId slot, std::size_t holding, Time end);

    /// The holdings that overlap `interval`, in order of their starts. The result lasts until the
    /// next call. Its cost does not grow with the slot's other holdings.
    [[nodiscard]] const std::vector<Portion>& divide(SlotId slot, const Interval& interval);

private:
    struct Stay {
        Interval interval;
        double fraction = 1;
        std::uint32_t holding = 0;
        JobId job{};
        /// How many of the slot's stays to keep when all that end no later than this one are
        /// dropped from the back.
        std::uint32_t outlasted_at = 0;
    };

    static void link(std::vector<Stay>& stays, std::size_t from);
    void share_out();

    IdVector<SlotId, std::vector<Stay>> slots_;  ///< Each slot's, in order of their starts.
    std::uint32_t count_ = 0;
    std::vector<Portion> portions_;
    std::vector<std::pair<Time, std::size_t>> changes_;
};

}  // namespace berth
