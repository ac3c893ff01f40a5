// All that a workload may ask of its hardware. Each program links one back end, which defines
// `open_device`: CUDA with cuBLAS and NCCL, or the CPU with shared memory and Gloo.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "workloads/client/peers.hpp"
#include "workloads/device/communicator.hpp"
#include "workloads/device/kernels.hpp"
#include "workloads/device/matrix.hpp"

namespace berth::workloads {

using Buffer = std::unique_ptr<float, void (*)(void*)>;

/// The least that matrix products may round their factors to. Sums are always fp32, and so is
/// everything on a CPU.
enum class Precision : std::uint8_t { fp32, tf32, bf16 };

using Routine = std::function<void()>;

/// Work is done in order, but is known to be complete only after `wait` or `download`.
class Device {
public:
    virtual ~Device() = default;

    [[nodiscard]] virtual bool is_gpu() const = 0;

    /// Floats that only the device may read.
    [[nodiscard]] virtual Buffer allocate(std::size_t count) = 0;

    /// Floats of the host's that upload in the background, and must stay as they are until then.
    /// Any others may be changed as soon as `upload` returns.
    [[nodiscard]] virtual Buffer allocate_staging(std::size_t count) = 0;

    virtual void upload(std::span<const float> from, float* to) = 0;
    virtual void download(const float* from, std::span<float> to) = 0;

    /// Hands each cell of left x right to `finish`. No dimension may be 0.
    virtual void multiply(const Matrix& left, const Matrix& right, const Matrix& product,
                          const Finish& finish) = 0;

    /// sum += scale x addend
    virtual void add_scaled(float scale, const float* addend, float* sum, std::size_t count) = 0;

    virtual void apply(const Kernel& kernel) = 0;
    virtual void wait() = 0;

    /// Returns a routine with the effect of `work`, at the cost of one launch. `work` may only
    /// multiply, add and apply, and must make the same calls every time.
    [[nodiscard]] virtual Routine record(Routine work) = 0;

    /// Requires more than one rank. The device and the peers must outlive the result.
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

[[nodiscard]] std::unique_ptr<Device> open_device(const Job& job, Precision precision);

}  // namespace berth::workloads
