#pragma once

#include "runtime/serving/setting.hpp"
#include "runtime/serving/traffic_meter.hpp"

namespace berth::runtime {

/// A service's server as the coordinator's thread sees it. Only `stop` waits.
class FrontEnd {
public:
    virtual ~FrontEnd() = default;

    [[nodiscard]] virtual int port() const = 0;

    /// A replica's job has started. Profiled or ConnectionLost follows.
    virtual void attach(Endpoint endpoint) = 0;

    /// The replica is to be given calls, as many at once as `sharings[sharing]` of its endpoint.
    virtual void use(ConnectionId connection, std::size_t sharing) = 0;

    /// The replica is to get no more calls. ConnectionRetired follows its last answer.
    virtual void retire(ConnectionId connection) = 0;

    /// The replica's job has ended, or is being stopped.
    virtual void detach(ConnectionId connection) = 0;

    virtual void follow(Routing routing) = 0;

    /// Takes no more requests, answers those under way, and closes the connections to the replicas.
    virtual void close() = 0;

    /// Answers the requests that are left with an error, and waits until they are written.
    virtual void stop() = 0;

    [[nodiscard]] virtual std::vector<FrontEndEvent> take_events() = 0;
    [[nodiscard]] virtual TrafficMeter& meter() = 0;
};

}  // namespace berth::runtime
