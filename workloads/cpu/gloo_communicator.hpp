#pragma once

#include "workloads/device/device.hpp"

namespace berth::workloads {

/// Over TCP, on the interface that reaches rank 0 unless GLOO_SOCKET_IFNAME names another.
[[nodiscard]] std::unique_ptr<Communicator> connect_with_gloo(const Peers& peers);

}  // namespace berth::workloads
