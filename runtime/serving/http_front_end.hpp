#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "runtime/serving/front_end.hpp"
#include "runtime/serving/handler.hpp"

namespace berth::runtime {

/// Runs a protocol's handler on a thread of its own.
class HttpFrontEnd final : public FrontEnd {
public:
    /// Listens at once, though not ready. Throws std::runtime_error if it cannot listen.
    HttpFrontEnd(ServiceSetting setting, const MakeHandler& make_handler);
    HttpFrontEnd(const HttpFrontEnd&) = delete;
    HttpFrontEnd& operator=(const HttpFrontEnd&) = delete;
    ~HttpFrontEnd() override;

    [[nodiscard]] int port() const override { return port_; }
    void attach(Endpoint endpoint) override;
    void use(ConnectionId connection, std::size_t sharing) override;
    void retire(ConnectionId connection) override;
    void detach(ConnectionId connection) override;
    void follow(Routing routing) override;
    void close() override;
    void stop() override;
    [[nodiscard]] std::vector<FrontEndEvent> take_events() override;
    [[nodiscard]] TrafficMeter& meter() override { return meter_; }

private:
    void notify(FrontEndEvent event);

    ServiceSetting setting_;
    TrafficMeter meter_;
    std::mutex mutex_;
    std::vector<FrontEndEvent> events_;
    wire::EventLoop loop_{2};  ///< One huge request leaves one of two threads free.
    std::unique_ptr<Handler> handler_;
    int port_;
    std::thread thread_;
};

}  // namespace berth::runtime
