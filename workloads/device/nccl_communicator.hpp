#pragma once

#include <cuda_runtime_api.h>

#include "workloads/device/device.hpp"

namespace berth::workloads {

/// For the current device. No call blocks: each wait has a deadline, since a collective whose peer
/// has died can hang for ever without an error.
[[nodiscard]] std::unique_ptr<Communicator> connect_with_nccl(const Peers& peers,
                                                              cudaStream_t stream);

}  // namespace berth::workloads
