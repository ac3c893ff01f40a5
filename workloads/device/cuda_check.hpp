#pragma once

#include <stdexcept>

#include <cuda_runtime_api.h>
#include <fmt/format.h>

namespace berth::workloads {

inline void check(cudaError_t status, const char* call) {
    if (status == cudaSuccess) return;
    throw std::runtime_error(fmt::format("{} failed with code {}: {}", call,
                                         static_cast<int>(status), cudaGetErrorString(status)));
}

}  // namespace berth::workloads
