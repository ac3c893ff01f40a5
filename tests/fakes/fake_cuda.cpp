// Stands in for the CUDA runtime, cuBLAS and berth's own kernel launches, on the CPU. New memory
// holds NaN, and work of the probe's size is skipped.
#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include <cublas_v2.h>

#include "tests/fakes/fake_stream.hpp"
#include "workloads/cuda/cuda_kernels.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
struct CUevent_st {
    cudaStream_t stream = nullptr;
    std::size_t place = 0;
};
struct CUgraph_st {
    std::vector<FakeTask> tasks;
};
struct CUgraphExec_st : CUgraph_st {};
struct cublasContext {
    cudaStream_t stream = nullptr;
    bool has_workspace = false;
};

namespace {

constexpr std::size_t most_cells_worked_on = 1U << 23U;

std::set<cudaStream_t> streams;
std::map<const char*, std::size_t, std::greater<>> pinned;

bool is_capturing() {
    return std::ranges::any_of(streams,
                               [](cudaStream_t stream) { return stream->captured.has_value(); });
}

void queue(cudaStream_t stream, std::function<void()> work) {
    stream->push([work = std::move(work)] { return work(), true; });
}

bool is_pinned(const void* address) {
    const auto* const byte = static_cast<const char*>(address);
    const auto block = pinned.lower_bound(byte);
    return block != pinned.end() && byte < block->first + block->second;
}

}  // namespace

cudaError_t cudaSetDevice(int ordinal) {
    return ordinal < 8 ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetLastError() {
    return cudaSuccess;
}

const char* cudaGetErrorString(cudaError_t /*error*/) {
    return "a fake error";
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*ordinal*/) {
    const char* const generation = std::getenv("FAKE_GENERATION");
    *value = generation == nullptr ? 9 : *generation - '0';
    return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
    trace("cudaMalloc");
    if (is_capturing()) return cudaErrorStreamCaptureUnsupported;
    *memory = std::malloc(bytes);
    if (*memory == nullptr) return cudaErrorMemoryAllocation;
    if (bytes < most_cells_worked_on) std::memset(*memory, 0xFF, bytes);
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, std::size_t bytes) {
    const cudaError_t status = cudaMalloc(memory, bytes);
    pinned[static_cast<char*>(*memory)] = bytes;
    return status;
}

/// Like the real one, it first waits for every stream.
cudaError_t cudaFree(void* memory) {
    for (cudaStream_t stream : streams) cudaStreamSynchronize(stream);
    std::free(memory);
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void* memory) {
    pinned.erase(static_cast<char*>(memory));
    return cudaFree(memory);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (kind == cudaMemcpyHostToDevice && !is_pinned(from)) {
        const std::string staged(static_cast<const char*>(from), bytes);
        queue(stream, [=] { std::memcpy(to, staged.data(), bytes); });
    } else {
        queue(stream, [=] { std::memcpy(to, from, bytes); });
    }
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/,
                                         int /*priority*/) {
    *stream = *streams.insert(new CUstream_st).first;
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    streams.erase(stream);
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    stream->run_one();
    return stream->tasks.empty() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    if (stream->captured) return cudaErrorStreamCaptureUnsupported;
    while (cudaStreamQuery(stream) != cudaSuccess) std::this_thread::yield();
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
    *event = new CUevent_st;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    *event = {stream, stream->done + stream->tasks.size()};
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
    stream->push([awaited = *event] {
        if (awaited.stream->done < awaited.place) awaited.stream->run_one();
        return awaited.stream->done >= awaited.place;
    });
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
    trace("cudaStreamBeginCapture");
    stream->captured.emplace();
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
    auto captured = std::exchange(stream->captured, std::nullopt);
    if (!captured) return cudaErrorIllegalState;
    *graph = new CUgraph_st{std::move(*captured)};
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* instance, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
    *instance = new CUgraphExec_st{*graph};
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
    trace("cudaGraphLaunch");
    static int launches = 0;
    if (std::getenv("FAKE_LAUNCH_FAILS") != nullptr && ++launches == 6) {
        return cudaErrorLaunchFailure;
    }
    for (const FakeTask& task : instance->tasks) stream->push(task);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
    delete instance;
    return cudaSuccess;
}

cudaError_t berth::workloads::launch(const Kernel& kernel, cudaStream_t stream) {
    const auto sweep = [](const auto& which) {
        const std::size_t cells = which.rows * which.columns;
        // Backwards, as a grid promises no order.
        for (std::size_t cell = cells > most_cells_worked_on ? 0 : cells; cell-- > 0;) {
            which(cell % which.rows, cell / which.rows);
        }
    };
    queue(stream, [=] { std::visit(sweep, kernel); });
    return cudaSuccess;
}

cublasStatus_t cublasCreate(cublasHandle_t* blas) {
    *blas = new cublasContext;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t blas) {
    delete blas;
    return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t /*status*/) {
    return "a fake error";
}

cublasStatus_t cublasSetStream(cublasHandle_t blas, cudaStream_t stream) {
    *blas = {stream, false};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t blas, void* /*memory*/, std::size_t /*bytes*/) {
    blas->has_workspace = true;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSaxpy(cublasHandle_t blas, int /*count*/, const float* /*scale*/,
                           const float* /*addend*/, int /*step*/, float* /*sum*/,
                           int /*sum_step*/) {
    queue(blas->stream, [] {});  // only the probe calls it
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t blas, cublasOperation_t left_op,
                            cublasOperation_t right_op, int rows, int columns, int depth,
                            const void* scale, const void* left, cudaDataType /*left_type*/,
                            int left_stride, const void* right, cudaDataType /*right_type*/,
                            int right_stride, const void* keep, void* product,
                            cudaDataType /*product_type*/, int product_stride,
                            cublasComputeType_t arithmetic, cublasGemmAlgo_t /*algorithm*/) {
    static const std::map<cublasComputeType_t, const char*> names{
        {CUBLAS_COMPUTE_32F, "fp32"},
        {CUBLAS_COMPUTE_32F_FAST_TF32, "tf32"},
        {CUBLAS_COMPUTE_32F_FAST_16BF, "bf16"}};
    trace(names.at(arithmetic));
    const bool is_left_plain = left_op == CUBLAS_OP_N;
    const bool is_right_plain = right_op == CUBLAS_OP_N;
    if (left_stride < (is_left_plain ? rows : depth) ||
        right_stride < (is_right_plain ? depth : columns) || product_stride < rows ||
        *static_cast<const float*>(scale) != 1 || *static_cast<const float*>(keep) != 0 ||
        (is_capturing() && !blas->has_workspace)) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    const auto cell = [](const void* cells, bool is_plain, int stride, int row, int column) {
        return static_cast<const float*>(
            cells)[is_plain ? column * stride + row : row * stride + column];
    };
    if (std::cmp_greater(rows * columns, most_cells_worked_on)) return CUBLAS_STATUS_SUCCESS;
    queue(blas->stream, [=] {
        for (int at = 0; at < rows * columns; ++at) {
            float sum = 0;
            for (int k = 0; k < depth; ++k) {
                sum += cell(left, is_left_plain, left_stride, at % rows, k) *
                       cell(right, is_right_plain, right_stride, k, at / rows);
            }
            static_cast<float*>(product)[at / rows * product_stride + at % rows] = sum;
        }
    });
    return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
