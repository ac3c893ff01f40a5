#include <cublas_v2.h>

#include "workloads/device/cuda_check.hpp"
#include "workloads/device/cuda_kernels.hpp"
#include "workloads/device/device.hpp"
#include "workloads/device/nccl_communicator.hpp"

namespace berth::workloads {
namespace {

void check_blas(cublasStatus_t status, const char* call) {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    throw std::runtime_error(fmt::format("{} failed with code {}: {}", call,
                                         static_cast<int>(status), cublasGetStatusString(status)));
}

cublasOperation_t operation_of(const Matrix& matrix) {
    return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/// Everything goes on one stream, the collectives too.
class CudaDevice final : public Device {
public:
    explicit CudaDevice(int ordinal) {
        check(cudaSetDevice(ordinal), "cudaSetDevice");
        cudaStream_t stream = nullptr;
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking),
              "cudaStreamCreateWithFlags");
        stream_.reset(stream);
        cublasHandle_t blas = nullptr;
        check_blas(cublasCreate(&blas), "cublasCreate");
        blas_.reset(blas);
        check_blas(cublasSetStream(blas, stream), "cublasSetStream");
    }

    [[nodiscard]] bool is_gpu() const override { return true; }

    Buffer allocate(std::size_t count) override {
        void* memory = nullptr;
        check(cudaMalloc(&memory, count * sizeof(float)), "cudaMalloc");
        return {static_cast<float*>(memory), [](void* freed) { cudaFree(freed); }};
    }

    /// Pageable memory is staged before the call returns, so the caller may reuse it at once.
    void upload(std::span<const float> from, float* to) override {
        check(cudaMemcpyAsync(to, from.data(), from.size_bytes(), cudaMemcpyHostToDevice,
                              stream_.get()),
              "cudaMemcpyAsync");
    }

    void download(const float* from, std::span<float> to) override {
        check(cudaMemcpyAsync(to.data(), from, to.size_bytes(), cudaMemcpyDeviceToHost,
                              stream_.get()),
              "cudaMemcpyAsync");
        wait();
    }

    void multiply(const Matrix& left, const Matrix& right, const Matrix& product) override {
        const float one = 1;
        const float zero = 0;
        check_blas(cublasSgemm(blas_.get(), operation_of(left), operation_of(right),
                               static_cast<int>(product.rows), static_cast<int>(product.columns),
                               static_cast<int>(left.columns), &one, left.cells, left.stride(),
                               right.cells, right.stride(), &zero, product.cells, product.stride()),
                   "cublasSgemm");
    }

    void add_scaled(float scale, const float* addend, float* sum, std::size_t count) override {
        check_blas(cublasSaxpy(blas_.get(), static_cast<int>(count), &scale, addend, 1, sum, 1),
                   "cublasSaxpy");
    }

    void apply(const Kernel& kernel) override {
        check(launch(kernel, stream_.get()), "a kernel's launch");
    }
    void wait() override { check(cudaStreamSynchronize(stream_.get()), "cudaStreamSynchronize"); }

    std::unique_ptr<Communicator> connect(const Peers& peers) override {
        return connect_with_nccl(peers, stream_.get());
    }

private:
    std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> stream_{nullptr, cudaStreamDestroy};
    std::unique_ptr<cublasContext, decltype(&cublasDestroy)> blas_{nullptr, cublasDestroy};
};

}  // namespace

std::unique_ptr<Device> open_device(const Job& job) {
    return std::make_unique<CudaDevice>(static_cast<int>(job.local_rank));
}

}  // namespace berth::workloads
