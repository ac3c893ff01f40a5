#include <exception>

#include <cublas_v2.h>

#include "workloads/cuda/cuda_check.hpp"
#include "workloads/cuda/cuda_kernels.hpp"
#include "workloads/cuda/nccl_communicator.hpp"
#include "workloads/device/device.hpp"

namespace berth::workloads {
namespace {

/// What NVIDIA recommends for Hopper. With a workspace of its own, cuBLAS puts no allocation into
/// a graph.
constexpr std::size_t workspace_bytes = std::size_t{32} << 20U;

void check_blas(cublasStatus_t status, const char* call) {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    throw std::runtime_error(fmt::format("{} failed with code {}: {}", call,
                                         static_cast<int>(status), cublasGetStatusString(status)));
}

cublasOperation_t operation_of(const Matrix& matrix) {
    return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/// Tensor cores take tf32 and bf16 from Ampere on.
cublasComputeType_t arithmetic_for(Precision precision, int ordinal) {
    constexpr int ampere = 8;
    int generation = 0;
    check(cudaDeviceGetAttribute(&generation, cudaDevAttrComputeCapabilityMajor, ordinal),
          "cudaDeviceGetAttribute");
    if (precision == Precision::fp32 || generation < ampere) return CUBLAS_COMPUTE_32F;
    return precision == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                        : CUBLAS_COMPUTE_32F_FAST_16BF;
}

/// Freeing waits for the whole GPU, where a collective of a failing job may never end. The process
/// is about to exit then, which frees everything.
template <cudaError_t (*Free)(void*)>
void free_unless_failing(void* memory) {
    if (std::uncaught_exceptions() == 0) Free(memory);
}

/// Its work goes on one stream, which never waits for another rank.
class CudaDevice final : public Device {
public:
    /// The device must be the current one.
    CudaDevice(int ordinal, Precision precision)
        : arithmetic_(arithmetic_for(precision, ordinal)),
          workspace_(allocate(workspace_bytes / sizeof(float))) {
        cublasHandle_t blas = nullptr;
        check_blas(cublasCreate(&blas), "cublasCreate");
        blas_.reset(blas);
        // In this order, since choosing a stream resets the workspace.
        check_blas(cublasSetStream(blas, stream_.get()), "cublasSetStream");
        check_blas(cublasSetWorkspace(blas, workspace_.get(), workspace_bytes),
                   "cublasSetWorkspace");
    }

    [[nodiscard]] bool is_gpu() const override { return true; }

    Buffer allocate(std::size_t count) override {
        void* memory = nullptr;
        check(cudaMalloc(&memory, count * sizeof(float)), "cudaMalloc");
        return {static_cast<float*>(memory), free_unless_failing<cudaFree>};
    }

    Buffer allocate_staging(std::size_t count) override {
        void* memory = nullptr;
        check(cudaMallocHost(&memory, count * sizeof(float)), "cudaMallocHost");
        return {static_cast<float*>(memory), free_unless_failing<cudaFreeHost>};
    }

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

    void multiply(const Matrix& left, const Matrix& right, const Matrix& product,
                  const Finish& finish) override {
        const float one = 1;
        const float zero = 0;
        const auto size = [](std::size_t count) { return static_cast<int>(count); };
        check_blas(cublasGemmEx(blas_.get(), operation_of(left), operation_of(right),
                                size(product.rows), size(product.columns), size(left.columns), &one,
                                left.cells, CUDA_R_32F, size(left.stride), right.cells, CUDA_R_32F,
                                size(right.stride), &zero, product.cells, CUDA_R_32F,
                                size(product.stride), arithmetic_, CUBLAS_GEMM_DEFAULT),
                   "cublasGemmEx");
        std::visit(
            [&]<typename AnyFinish>(const AnyFinish& which) {
                if constexpr (!std::is_same_v<AnyFinish, Keep>) {
                    apply(Finishing<AnyFinish>{which, product.cells, product.rows, product.columns,
                                               product.stride});
                }
            },
            finish);
    }

    void add_scaled(float scale, const float* addend, float* sum, std::size_t count) override {
        check_blas(cublasSaxpy(blas_.get(), static_cast<int>(count), &scale, addend, 1, sum, 1),
                   "cublasSaxpy");
    }

    void apply(const Kernel& kernel) override {
        check(launch(kernel, stream_.get()), "a kernel's launch");
    }
    void wait() override { check(cudaStreamSynchronize(stream_.get()), "cudaStreamSynchronize"); }

    Routine record(Routine work) override {
        // For this thread alone, since NCCL's own make calls that would spoil a global capture.
        check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal),
              "cudaStreamBeginCapture");
        work();
        cudaGraph_t graph = nullptr;
        check(cudaStreamEndCapture(stream_.get(), &graph), "cudaStreamEndCapture");
        const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> plan(graph,
                                                                            cudaGraphDestroy);
        cudaGraphExec_t instance = nullptr;
        check(cudaGraphInstantiateWithFlags(&instance, graph, 0), "cudaGraphInstantiateWithFlags");
        return [ready = std::shared_ptr<CUgraphExec_st>(instance, cudaGraphExecDestroy),
                stream = stream_.get()] {
            check(cudaGraphLaunch(ready.get(), stream), "cudaGraphLaunch");
        };
    }

    std::unique_ptr<Communicator> connect(const Peers& peers) override {
        return connect_with_nccl(peers, *this, stream_.get());
    }

private:
    cublasComputeType_t arithmetic_;
    Stream stream_ = new_stream(0);
    Buffer workspace_;
    std::unique_ptr<cublasContext, decltype(&cublasDestroy)> blas_{nullptr, cublasDestroy};
};

}  // namespace

std::unique_ptr<Device> open_device(const Job& job, Precision precision) {
    const auto ordinal = static_cast<int>(job.local_rank);
    check(cudaSetDevice(ordinal), "cudaSetDevice");
    return std::make_unique<CudaDevice>(ordinal, precision);
}

}  // namespace berth::workloads
