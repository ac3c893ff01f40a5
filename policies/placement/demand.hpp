#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string_view>

#include "policies/cluster/cluster.hpp"

namespace berth {

enum class Shape : std::uint8_t {
    even,  ///< The same number of ranks on each of the job's nodes.
    any,
};
constexpr auto names_of(Shape /*tag*/) {
    return std::to_array<std::string_view>({"even", "any"});
}

/// Fractions that add up to a whole may pass it by this much, through rounding.
inline constexpr double fraction_slack = 1e-6;

/// Which sets of slots will do for a job. A set must also lie within one clique.
struct Demand {
    std::size_t slots = 1;
    Shape shape = Shape::even;
    PoolId pool{};
    std::size_t slots_per_rank = 1;
    Bytes ram_per_slot = 0;  ///< Host memory, on the slot's node.

    /// The part of each slot that the job takes. Below 1, other such jobs may have the rest.
    double fraction = 1;
    Bytes gpu_bytes = 0;  ///< What a job that may have neighbours reserves of each GPU's memory.

    /// The job has one whole slot, but may run beside other such jobs where that measures faster,
    /// and be started over if not.
    bool shares = false;

    [[nodiscard]] bool is_fractional() const { return fraction < 1; }
    [[nodiscard]] std::size_t ranks() const { return slots / slots_per_rank; }
    [[nodiscard]] Bytes ram_on(std::size_t slot_count) const {
        return ram_per_slot * static_cast<double>(slot_count);
    }
    [[nodiscard]] Demand without_ram() const {
        return {slots, shape, pool, slots_per_rank, 0, fraction, gpu_bytes, shares};
    }
    [[nodiscard]] Demand as_whole() const {
        return {slots, shape, pool, slots_per_rank, ram_per_slot};
    }
    [[nodiscard]] Demand in(PoolId other) const {
        Demand moved = *this;
        moved.pool = other;
        return moved;
    }

    friend auto operator<=>(const Demand&, const Demand&) = default;
};

/// Whether the slots, which must be sorted, meet the demand, given enough memory.
[[nodiscard]] bool satisfies(const Cluster& cluster, const Slots& slots, const Demand& demand);

}  // namespace berth
