#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "runtime/serving/traffic_meter.hpp"

namespace berth::runtime {

class InferenceHandler;

/// A service's server, on a thread of its own. Its functions are for the coordinator's thread, and
/// none of them waits.
class FrontEnd {
public:
    /// Listens at once, though it is not ready. Throws std::runtime_error if it cannot.
    explicit FrontEnd(ServiceSetting setting);
    FrontEnd(const FrontEnd&) = delete;
    FrontEnd& operator=(const FrontEnd&) = delete;
    ~FrontEnd();

    [[nodiscard]] int port() const { return port_; }

    /// A job has started there. News of it follows.
    void attach(Endpoint endpoint);
    void use(ConnectionId link, std::size_t sharing);
    void retire(ConnectionId link);

    /// Its job has ended.
    void detach(ConnectionId link);

    void follow(Routing routing);

    /// It takes no more requests, answers those that it has, and hangs up on the replicas.
    void close();

    /// Answers whatever is left with an error, and ends the thread.
    void stop();

    [[nodiscard]] std::vector<FrontEndEvent> take_events();
    [[nodiscard]] TrafficMeter& meter() { return meter_; }

private:
    void notify(FrontEndEvent event);

    ServiceSetting setting_;
    TrafficMeter meter_;
    std::mutex mutex_;
    std::vector<FrontEndEvent> news_;
    wire::EventLoop loop_{2};  ///< With two helpers, so that one huge request leaves one free.
    std::unique_ptr<InferenceHandler> handler_;
    int port_;
    std::thread thread_;
};

}  // namespace berth::runtime
