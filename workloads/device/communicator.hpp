#pragma once

#include <cstddef>
#include <cstdint>

namespace berth::workloads {

/// Each works in place. Where cells are cut into parts, there is an equal one for each rank.
enum class Collective : std::uint8_t {
    all_reduce,      ///< Sums, and gives every rank the very same bits.
    all_gather,      ///< Each rank has its own part, and gets the others'.
    reduce_scatter,  ///< Each rank gets the sum of its own part; the rest is then undefined.
    broadcast,       ///< From rank 0.
};

/// Collectives on device memory. Every rank must make the same calls in the same order, and any of
/// them may throw PeerLost.
class Communicator {
public:
    virtual ~Communicator() = default;

    /// Cells that collectives may use. They last as long as the communicator.
    [[nodiscard]] virtual float* allocate(std::size_t count) = 0;

    /// It begins once the device's earlier work is done, and runs beside its later work, which must
    /// leave these cells alone.
    virtual void start(Collective collective, float* cells, std::size_t count) = 0;

    /// Waits for all that were started. Returns the seconds by which they outlasted the device's
    /// own work, the wait for slower ranks included.
    virtual double finish() = 0;
};

}  // namespace berth::workloads
