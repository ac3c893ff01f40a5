#pragma once

#include <string_view>

#include "workloads/client/peers.hpp"

namespace berth::workloads {

/// Bounds one wait for the other ranks.
class Patience {
public:
    explicit Patience(const Peers& peers) : peers_(&peers) {}

    [[nodiscard]] double seconds() const { return stopwatch_.seconds(); }

    /// Throws PeerLost once a rank has gone, or the wait is too long. It is cheap enough to call in
    /// a loop that spins.
    void check(std::string_view awaited);

private:
    const Peers* peers_;
    Stopwatch stopwatch_;
    double looked_at_ = 0;
};

}  // namespace berth::workloads
