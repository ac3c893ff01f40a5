#include "workloads/device/gang.hpp"

namespace berth::workloads {
namespace {

class Alone final : public Communicator {
public:
    explicit Alone(Device& device) : device_(&device) {}

    float* allocate(std::size_t count) override {
        return buffers_.emplace_back(device_->allocate(count)).get();
    }
    void start(Collective /*collective*/, float* /*cells*/, std::size_t /*count*/) override {}
    double finish() override { return 0; }

private:
    Device* device_;
    std::vector<Buffer> buffers_;
};

}  // namespace

Gang::Gang(const Job& job, Precision precision)
    : device_(open_device(job, precision)),
      peers_(job),
      collectives_(job.size == 1 ? std::make_unique<Alone>(*device_) : device_->connect(peers_)) {}

}  // namespace berth::workloads
