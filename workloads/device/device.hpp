// All that a workload may ask of its hardware. Each program links one back end, which defines
// `open_device`: CUDA with cuBLAS and NCCL, or the CPU with BLAS and Gloo.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "workloads/client/peers.hpp"
#include "workloads/device/kernels.hpp"

namespace berth::workloads {

/// Floats in a device's memory, which only that device may read.
using Buffer = std::unique_ptr<float, void (*)(void*)>;

/// A column-major view of part of a Buffer.
struct Matrix {
    float* cells = nullptr;
    std::size_t rows = 0;
    std::size_t columns = 0;
    bool is_transposed = false;  ///< `rows` and `columns` are those of the view, not of the cells.

    [[nodiscard]] std::size_t size() const { return rows * columns; }
    [[nodiscard]] Matrix transposed() const { return {cells, columns, rows, !is_transposed}; }

    /// BLAS's leading dimension.
    [[nodiscard]] int stride() const { return static_cast<int>(is_transposed ? columns : rows); }
};

/// Collectives on device memory. Each returns when it is complete, or throws PeerLost.
class Communicator {
public:
    virtual ~Communicator() = default;

    /// Sums in place, and gives every rank the very same bits.
    virtual void all_reduce(float* cells, std::size_t count) = 0;

    /// Each rank's own `count` cells are already in their place.
    virtual void all_gather(float* cells, std::size_t count) = 0;

    /// From rank 0.
    virtual void broadcast(float* cells, std::size_t count) = 0;
};

/// Work is done in order, but is known to be complete only after `wait` or `download`.
class Device {
public:
    virtual ~Device() = default;

    [[nodiscard]] virtual bool is_gpu() const = 0;
    [[nodiscard]] virtual Buffer allocate(std::size_t count) = 0;
    virtual void upload(std::span<const float> from, float* to) = 0;
    virtual void download(const float* from, std::span<float> to) = 0;

    /// product = left x right. No dimension may be 0.
    virtual void multiply(const Matrix& left, const Matrix& right, const Matrix& product) = 0;

    /// sum += scale x addend
    virtual void add_scaled(float scale, const float* addend, float* sum, std::size_t count) = 0;

    virtual void apply(const Kernel& kernel) = 0;
    virtual void wait() = 0;

    /// Requires more than one rank. The device must outlive the result.
    [[nodiscard]] virtual std::unique_ptr<Communicator> connect(const Peers& peers) = 0;

    [[nodiscard]] Buffer filled(std::size_t count, float value) {
        Buffer buffer = allocate(count);
        apply(Fill{buffer.get(), value, count});
        return buffer;
    }

    [[nodiscard]] std::vector<float> copy_of(const float* from, std::size_t count) {
        std::vector<float> copy(count);
        download(from, copy);
        return copy;
    }
};

[[nodiscard]] std::unique_ptr<Device> open_device(const Job& job);

}  // namespace berth::workloads
