#pragma once

#include "workloads/device/device.hpp"

namespace berth::workloads {

/// Null, for every rank, unless all of them are on one node and can map the same memory.
[[nodiscard]] std::unique_ptr<Communicator> connect_by_shared_memory(const Peers& peers);

}  // namespace berth::workloads
