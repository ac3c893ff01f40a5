#include <algorithm>

#include "workloads/client/errors.hpp"
#include "workloads/cpu/gloo_communicator.hpp"
#include "workloads/cpu/host_memory.hpp"
#include "workloads/cpu/product.hpp"
#include "workloads/cpu/shared_memory_communicator.hpp"
#include "workloads/cpu/threads.hpp"
#include "workloads/device/device.hpp"

namespace berth::workloads {
namespace {

/// Fewer are done before another thread could be woken.
constexpr std::size_t cells_at_a_time = 1U << 14U;

/// By value, so that the compiler knows that no store changes the kernel, and can vectorise.
template <typename AnyKernel>
void sweep_cells(const AnyKernel kernel, std::size_t first, std::size_t last) {
    for (std::size_t column = first / kernel.rows; column * kernel.rows < last; ++column) {
        const std::size_t start = column * kernel.rows;
        const std::size_t end = std::min(kernel.rows, last - start);
#pragma omp simd
        for (std::size_t row = std::max(first, start) - start; row < end; ++row) {
            kernel(row, column);
        }
    }
}

void sweep(const auto& kernel) {
    const std::size_t cells = kernel.rows * kernel.columns;
    for_each_part(parts_of(cells, cells_at_a_time), [&](std::size_t part) {
        sweep_cells(kernel, part * cells_at_a_time, std::min(cells, (part + 1) * cells_at_a_time));
    });
}

struct AddScaled {
    float scale;
    const float* addend;
    float* sum;
    std::size_t rows;
    std::size_t columns = 1;

    void operator()(std::size_t row, std::size_t /*column*/) const {
        sum[row] += scale * addend[row];
    }
};

class CpuDevice final : public Device {
public:
    [[nodiscard]] bool is_gpu() const override { return false; }

    Buffer allocate(std::size_t count) override { return allocate_on_host(count); }
    Buffer allocate_staging(std::size_t count) override { return allocate_on_host(count); }

    void upload(std::span<const float> from, float* to) override { std::ranges::copy(from, to); }
    void download(const float* from, std::span<float> to) override {
        std::copy_n(from, to.size(), to.begin());
    }

    void multiply(const Matrix& left, const Matrix& right, const Matrix& product,
                  const Finish& finish) override {
        multiply_with(vectors_, left, right, product, finish);
    }

    void add_scaled(float scale, const float* addend, float* sum, std::size_t count) override {
        sweep(AddScaled{scale, addend, sum, count});
    }

    void apply(const Kernel& kernel) override {
        std::visit([](const auto& which) { sweep(which); }, kernel);
    }

    void wait() override {}
    Routine record(Routine work) override { return work; }

    std::unique_ptr<Communicator> connect(const Peers& peers) override {
        if (auto shared = connect_by_shared_memory(peers)) return shared;
#ifdef BERTH_HAS_GLOO
        return connect_with_gloo(peers);
#else
        throw BadInput(
            "this berth was built without Gloo, which joins ranks on CPUs over a network; install "
            "it (Debian: libgloo-dev) and build again, or keep the job on one node");
#endif
    }

private:
    Vectors vectors_ = widest_vectors();
};

}  // namespace

std::unique_ptr<Device> open_device(const Job& /*job*/, Precision /*precision*/) {
    return std::make_unique<CpuDevice>();
}

}  // namespace berth::workloads
