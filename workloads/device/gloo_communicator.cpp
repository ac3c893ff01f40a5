#include "workloads/device/gloo_communicator.hpp"

#include <sched.h>

#include <map>

#include <gloo/allgather.h>
#include <gloo/allreduce.h>
#include <gloo/broadcast.h>
#include <gloo/common/error.h>
#include <gloo/rendezvous/context.h>
#include <gloo/transport/tcp/device.h>

#include "workloads/client/errors.hpp"

namespace berth::workloads {
namespace {

/// Gloo has each rank set one key, its rank, and then get the others'. That is an all-gather.
class PeerStore final : public gloo::rendezvous::Store {
public:
    explicit PeerStore(const Peers& peers) : peers_(&peers) {}

    void set(const std::string& key, const std::vector<char>& data) override {
        const std::vector<std::string> keys = peers_->all_gather(key);
        const std::vector<std::string> values =
            peers_->all_gather(std::string(data.begin(), data.end()));
        for (std::size_t rank = 0; rank < keys.size(); ++rank) {
            entries_[keys[rank]] = {values[rank].begin(), values[rank].end()};
        }
    }

    std::vector<char> get(const std::string& key) override { return entries_.at(key); }

    using Store::wait;
    void wait(const std::vector<std::string>& /*keys*/) override {}

private:
    const Peers* peers_;
    std::map<std::string, std::vector<char>> entries_;
};

void add_floats(void* sum, const void* left, const void* right, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
        static_cast<float*>(sum)[i] =
            static_cast<const float*>(left)[i] + static_cast<const float*>(right)[i];
    }
}

void expecting_peers(const auto& operation) {
    try {
        operation();
    } catch (const gloo::IoException& error) {
        throw PeerLost(error.what());
    }
}

/// Gloo's network thread spins on a lock that the calling thread may hold. On a slot of one core
/// it must not preempt that thread, or each message costs a whole time slice. A thread that starts
/// under SCHED_BATCH never does.
std::shared_ptr<gloo::transport::Device> start_transport(const gloo::transport::tcp::attr& where) {
    const sched_param unused{};
    const bool changed =
        sched_getscheduler(0) == SCHED_OTHER && sched_setscheduler(0, SCHED_BATCH, &unused) == 0;
    auto transport = gloo::transport::tcp::CreateDevice(where);
    if (changed) sched_setscheduler(0, SCHED_OTHER, &unused);
    return transport;
}

class GlooCommunicator final : public Communicator {
public:
    explicit GlooCommunicator(const Peers& peers) {
        gloo::transport::tcp::attr where;
        where.iface = environment_value("GLOO_SOCKET_IFNAME").value_or("");
        if (where.iface.empty()) where.hostname = peers.own_address();
        auto transport = start_transport(where);

        auto context = std::make_shared<gloo::rendezvous::Context>(
            static_cast<int>(peers.job().rank), static_cast<int>(peers.job().size));
        context->setTimeout(std::chrono::seconds(static_cast<int>(peer_timeout_seconds)));
        PeerStore store(peers);
        expecting_peers([&] { context->connectFullMesh(store, transport); });
        context_ = std::move(context);
    }

    void all_reduce(float* cells, std::size_t count) override {
        gloo::AllreduceOptions options(context_);
        options.setOutput(cells, count);
        options.setReduceFunction(add_floats);
        expecting_peers([&] { gloo::allreduce(options); });
    }

    void all_gather(float* cells, std::size_t count) override {
        gloo::AllgatherOptions options(context_);
        options.setOutput(cells, count * static_cast<std::size_t>(context_->size));
        expecting_peers([&] { gloo::allgather(options); });
    }

    void broadcast(float* cells, std::size_t count) override {
        gloo::BroadcastOptions options(context_);
        options.setOutput(cells, count);
        options.setRoot(0);
        expecting_peers([&] { gloo::broadcast(options); });
    }

private:
    std::shared_ptr<gloo::Context> context_;
};

}  // namespace

std::unique_ptr<Communicator> connect_with_gloo(const Peers& peers) {
    return std::make_unique<GlooCommunicator>(peers);
}

}  // namespace berth::workloads
