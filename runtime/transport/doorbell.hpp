// MPI has nothing to sleep on, so a receiver must poll. Between the processes of one node a signal
// says when to: the sender rings after it has given MPI a message. A ring carries nothing, so one
// that is lost only delays the message until the next poll.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include "base/descriptor.hpp"

namespace berth::runtime {

struct DoorbellAddress {
    std::string pid_space;  ///< Names the host, its boot and the PID namespace; empty if unknown.
    std::int32_t process = 0;
    std::int32_t thread = 0;

    static auto fields(auto& self) { return std::tie(self.pid_space, self.process, self.thread); }
};

/// Belongs to the thread that makes it.
class Doorbell {
public:
    Doorbell();

    [[nodiscard]] const DoorbellAddress& address() const { return address_; }
    [[nodiscard]] bool can_ring(const DoorbellAddress& other) const;
    static void ring(const DoorbellAddress& other);

    /// Ready from a ring until `clear`.
    [[nodiscard]] pollfd to_poll() const { return {rings_.number(), POLLIN, 0}; }
    void clear() const;

private:
    Descriptor rings_;
    DoorbellAddress address_;
};

}  // namespace berth::runtime
