#include "workloads/device/nccl_communicator.hpp"

#include <cstring>
#include <exception>
#include <thread>
#include <utility>

#include <nccl.h>

#include "workloads/client/errors.hpp"
#include "workloads/device/cuda_check.hpp"

namespace berth::workloads {
namespace {

/// After a stop signal, a healthy job finishes its step and saves; one with a dead rank never does.
constexpr double patience_when_stopping_seconds = 5;

ncclUniqueId agree_on_id(const Peers& peers) {
    ncclUniqueId id{};
    if (const ncclResult_t status = peers.job().rank == 0 ? ncclGetUniqueId(&id) : ncclSuccess;
        status != ncclSuccess) {
        throw std::runtime_error(
            fmt::format("ncclGetUniqueId failed: {}", ncclGetErrorString(status)));
    }
    const std::string bytes = peers.from_first({reinterpret_cast<const char*>(&id), sizeof id});
    if (bytes.size() != sizeof id) throw std::runtime_error("rank 0 has another version of NCCL");
    std::memcpy(&id, bytes.data(), sizeof id);
    return id;
}

class NcclCommunicator final : public Communicator {
public:
    NcclCommunicator(const Peers& peers, cudaStream_t stream)
        : rank_(peers.job().rank), stream_(stream) {
        ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
        config.blocking = 0;
        complete(ncclCommInitRankConfig(&communicator_, static_cast<int>(peers.job().size),
                                        agree_on_id(peers), static_cast<int>(rank_), &config),
                 "ncclCommInitRankConfig");
    }
    NcclCommunicator(const NcclCommunicator&) = delete;
    NcclCommunicator& operator=(const NcclCommunicator&) = delete;

    ~NcclCommunicator() override {
        if (communicator_ == nullptr) return;
        // Finalising needs the other ranks, which may still be at work if this one is failing.
        const bool is_finalised = std::uncaught_exceptions() == 0 &&
                                  await(ncclCommFinalize(communicator_)) == ncclSuccess;
        (is_finalised ? ncclCommDestroy : ncclCommAbort)(communicator_);
    }

    void all_reduce(float* cells, std::size_t count) override {
        complete(ncclAllReduce(cells, cells, count, ncclFloat, ncclSum, communicator_, stream_),
                 "ncclAllReduce");
    }

    void all_gather(float* cells, std::size_t count) override {
        complete(
            ncclAllGather(cells + rank_ * count, cells, count, ncclFloat, communicator_, stream_),
            "ncclAllGather");
    }

    void broadcast(float* cells, std::size_t count) override {
        complete(ncclBroadcast(cells, cells, count, ncclFloat, 0, communicator_, stream_),
                 "ncclBroadcast");
    }

private:
    /// The work is on the stream only once NCCL no longer calls it in progress.
    [[nodiscard]] ncclResult_t progress() const noexcept {
        ncclResult_t state = ncclSuccess;
        if (const ncclResult_t asked = ncclCommGetAsyncError(communicator_, &state);
            asked != ncclSuccess) {
            return asked;
        }
        if (state != ncclSuccess) return state;
        const cudaError_t stream = cudaStreamQuery(stream_);
        if (stream == cudaErrorNotReady) return ncclInProgress;
        return stream == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
    }

    /// Still ncclInProgress if the deadline passes.
    [[nodiscard]] ncclResult_t await(ncclResult_t started) const noexcept {
        if (started != ncclSuccess && started != ncclInProgress) return started;
        for (const Stopwatch waited;; std::this_thread::yield()) {
            const ncclResult_t state = progress();
            const double patience =
                is_asked_to_stop() ? patience_when_stopping_seconds : peer_timeout_seconds;
            if (state != ncclInProgress || waited.seconds() > patience) return state;
        }
    }

    void complete(ncclResult_t started, const char* call) {
        const ncclResult_t status = await(started);
        if (status == ncclSuccess) return;
        const std::string message =
            status == ncclInProgress
                ? fmt::format("{} was not joined by every rank in time", call)
                : fmt::format("{} failed: {} ({})", call, ncclGetErrorString(status),
                              ncclGetLastError(communicator_));
        if (communicator_ != nullptr) ncclCommAbort(std::exchange(communicator_, nullptr));
        if (status == ncclInProgress || status == ncclRemoteError) throw PeerLost(message);
        throw std::runtime_error(message);
    }

    std::size_t rank_;
    cudaStream_t stream_;
    ncclComm_t communicator_ = nullptr;
};

}  // namespace

std::unique_ptr<Communicator> connect_with_nccl(const Peers& peers, cudaStream_t stream) {
    return std::make_unique<NcclCommunicator>(peers, stream);
}

}  // namespace berth::workloads
