#pragma once

#include <memory>

#include "runtime/serving/traffic_meter.hpp"

namespace berth::runtime {

inline constexpr Seconds handler_tick_period = 0.02;
inline constexpr Seconds time_for_last_answers = 1;

/// One protocol's side of a FrontEnd, which lives on the front end's thread.
class Handler {
public:
    virtual ~Handler() = default;

    [[nodiscard]] virtual int port() const = 0;
    virtual void attach(const Endpoint& endpoint) = 0;
    virtual void use(ConnectionId connection, std::size_t sharing) = 0;
    virtual void retire(ConnectionId connection) = 0;
    virtual void detach(ConnectionId connection) = 0;
    virtual void follow(const Routing& routing) = 0;
    virtual void close() = 0;

    /// Stops the loop, once the last answers are written.
    virtual void stop() = 0;
};

/// The arguments outlive the handler. Throws std::runtime_error if it cannot listen.
using MakeHandler = std::function<std::unique_ptr<Handler>(wire::EventLoop&, const ServiceSetting&,
                                                           TrafficMeter&, NotifyEvent)>;

}  // namespace berth::runtime
