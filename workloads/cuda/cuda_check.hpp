#pragma once

#include <memory>
#include <stdexcept>

#include <cuda_runtime_api.h>
#include <fmt/format.h>

namespace berth::workloads {

inline void check(cudaError_t status, const char* call) {
    if (status == cudaSuccess) return;
    throw std::runtime_error(fmt::format("{} failed with code {}: {}", call,
                                         static_cast<int>(status), cudaGetErrorString(status)));
}

using Stream = std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>;

/// A lower priority goes first; CUDA clamps it to the device's range.
[[nodiscard]] inline Stream new_stream(int priority) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority),
          "cudaStreamCreateWithPriority");
    return {stream, cudaStreamDestroy};
}

}  // namespace berth::workloads
