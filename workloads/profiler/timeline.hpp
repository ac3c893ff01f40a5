#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

namespace berth::workloads {

using Nanoseconds = std::uint64_t;

struct Operation {
    std::uint64_t signature =
        0;  ///< The same for each call of one function, size and communicator.
    std::size_t count = 0;
    Nanoseconds start = UINT64_MAX;
    Nanoseconds end = 0;
};

/// Puts operations together from their channels, whose times come long after NCCL has said that the
/// operation stopped, and from another thread. A ticket is a number and not a pointer, so one that
/// comes back after its place was reused harms nothing.
class Timeline {
public:
    using Ticket = std::uintptr_t;

    /// Never 0.
    [[nodiscard]] Ticket open(std::uint64_t signature, std::size_t count, unsigned channels);

    /// NCCL may use fewer channels than it announced. So this returns an earlier operation, if one
    /// has had no channel running since before `time`.
    std::optional<Operation> start_channel(Ticket ticket, Nanoseconds time);

    /// Returns the operation when its last channel has ended.
    [[nodiscard]] std::optional<Operation> end_channel(Ticket ticket, Nanoseconds time);

private:
    /// More than a CUDA stream lets the host run ahead by.
    static constexpr std::size_t most_in_flight = 8192;

    struct Entry {
        Ticket ticket = 0;
        unsigned channels_left = 0;
        Operation operation;
        int channels_running = 0;
    };

    [[nodiscard]] Entry* find(Ticket ticket);

    std::array<Entry, most_in_flight> entries_;
    std::deque<Ticket> lulled_;  ///< With channels left, and none running.
    Ticket last_ = 0;
};

}  // namespace berth::workloads
