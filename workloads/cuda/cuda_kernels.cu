#include <algorithm>

#include "workloads/cuda/cuda_kernels.hpp"

namespace berth::workloads {
namespace {

constexpr unsigned threads_per_block = 256;
constexpr std::size_t most_blocks = 65535;

template <typename AnyKernel>
__global__ void sweep_cells(const AnyKernel kernel) {
    const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
    const std::size_t first = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    for (std::size_t cell = first; cell < kernel.rows * kernel.columns; cell += threads) {
        kernel(cell % kernel.rows, cell / kernel.rows);
    }
}

}  // namespace

cudaError_t launch(const Kernel& kernel, cudaStream_t stream) {
    std::visit(
        [&](const auto& which) {
            const std::size_t blocks =
                std::min(most_blocks, which.rows * which.columns / threads_per_block + 1);
            sweep_cells<<<static_cast<unsigned>(blocks), threads_per_block, 0, stream>>>(which);
        },
        kernel);
    return cudaGetLastError();
}

}  // namespace berth::workloads
