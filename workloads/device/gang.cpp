#include "workloads/device/gang.hpp"

namespace berth::workloads {
namespace {

class Alone final : public Communicator {
public:
    void all_reduce(float* /*cells*/, std::size_t /*count*/) override {}
    void all_gather(float* /*cells*/, std::size_t /*count*/) override {}
    void broadcast(float* /*cells*/, std::size_t /*count*/) override {}
};

}  // namespace

Gang::Gang(const Job& job)
    : device_(open_device(job)),
      peers_(job),
      collectives_(job.size == 1 ? std::make_unique<Alone>() : device_->connect(peers_)) {}

}  // namespace berth::workloads
