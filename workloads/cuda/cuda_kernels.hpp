#pragma once

#include <cuda_runtime_api.h>

#include "workloads/device/kernels.hpp"

namespace berth::workloads {

/// Queues the kernel, and returns the launch's status.
[[nodiscard]] cudaError_t launch(const Kernel& kernel, cudaStream_t stream);

}  // namespace berth::workloads
