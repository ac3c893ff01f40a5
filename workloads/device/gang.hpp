#pragma once

#include <memory>

#include "workloads/device/device.hpp"

namespace berth::workloads {

/// This rank's device, joined to those of the job's other ranks.
class Gang {
public:
    Gang(const Job& job, Precision precision);

    [[nodiscard]] const Job& job() const { return peers_.job(); }
    [[nodiscard]] const Peers& peers() const { return peers_; }
    [[nodiscard]] Device& device() const { return *device_; }
    [[nodiscard]] Communicator& collectives() const { return *collectives_; }

    /// Waits for the others, so that none sees a connection close while it still has work to do.
    void part() const { peers_.barrier(); }

private:
    std::unique_ptr<Device> device_;
    Peers peers_;
    std::unique_ptr<Communicator> collectives_;
};

}  // namespace berth::workloads
