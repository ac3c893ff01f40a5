#include <algorithm>
#include <cstdlib>
#include <new>

#include "workloads/client/errors.hpp"
#include "workloads/device/device.hpp"
#include "workloads/device/gloo_communicator.hpp"

// The Fortran interface is the one that every BLAS has. The last two are the strings' lengths.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void sgemm_(const char* left_op, const char* right_op, const int* rows, const int* columns,
            const int* depth, const float* scale, const float* left, const int* left_stride,
            const float* right, const int* right_stride, const float* keep, float* product,
            const int* product_stride, std::size_t, std::size_t);
void saxpy_(const int* count, const float* scale, const float* addend, const int* addend_step,
            float* sum, const int* sum_step);
}
// NOLINTEND(readability-identifier-naming)

namespace berth::workloads {
namespace {

/// By value, so that the compiler knows that no store changes the kernel, and can vectorise.
template <typename AnyKernel>
void sweep_cells(const AnyKernel kernel) {
    for (std::size_t column = 0; column < kernel.columns; ++column) {
        for (std::size_t row = 0; row < kernel.rows; ++row) kernel(row, column);
    }
}

class CpuDevice final : public Device {
public:
    [[nodiscard]] bool is_gpu() const override { return false; }

    Buffer allocate(std::size_t count) override {
        constexpr std::size_t cache_line = 64;
        void* const memory =
            std::aligned_alloc(cache_line, (count * sizeof(float) / cache_line + 1) * cache_line);
        if (memory == nullptr) throw std::bad_alloc();
        return {static_cast<float*>(memory), std::free};
    }

    void upload(std::span<const float> from, float* to) override { std::ranges::copy(from, to); }
    void download(const float* from, std::span<float> to) override {
        std::copy_n(from, to.size(), to.begin());
    }

    void multiply(const Matrix& left, const Matrix& right, const Matrix& product) override {
        const auto rows = static_cast<int>(product.rows);
        const auto columns = static_cast<int>(product.columns);
        const auto depth = static_cast<int>(left.columns);
        const int left_stride = left.stride();
        const int right_stride = right.stride();
        const float one = 1;
        const float zero = 0;
        sgemm_(left.is_transposed ? "T" : "N", right.is_transposed ? "T" : "N", &rows, &columns,
               &depth, &one, left.cells, &left_stride, right.cells, &right_stride, &zero,
               product.cells, &rows, 1, 1);
    }

    void add_scaled(float scale, const float* addend, float* sum, std::size_t count) override {
        const auto length = static_cast<int>(count);
        const int step = 1;
        saxpy_(&length, &scale, addend, &step, sum, &step);
    }

    void apply(const Kernel& kernel) override {
        std::visit([](const auto& which) { sweep_cells(which); }, kernel);
    }

    void wait() override {}

    std::unique_ptr<Communicator> connect([[maybe_unused]] const Peers& peers) override {
#ifdef BERTH_HAS_GLOO
        return connect_with_gloo(peers);
#else
        throw BadInput(
            "this berth was built without Gloo, which joins ranks on CPUs; install it (Debian: "
            "libgloo-dev) and build again, or set ranks = 1");
#endif
    }
};

}  // namespace

std::unique_ptr<Device> open_device(const Job& /*job*/) {
    return std::make_unique<CpuDevice>();
}

}  // namespace berth::workloads
