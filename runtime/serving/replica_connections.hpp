// The front end's connections to replicas. Each job has one connection, with a lane for each call
// that the job may be given at once. A router treats each lane as a replica.
#pragma once

#include <map>

#include "policies/serving/width_learner.hpp"
#include "runtime/serving/setting.hpp"
#include "wire/http/client.hpp"

namespace berth::runtime {

class ReplicaConnections {
public:
    struct ReplicaConnection {
        Endpoint endpoint;
        Profiled profile;
        std::string infer_route;
        std::optional<std::size_t> sharing;  ///< None until the replica is put to use.
        bool is_retiring = false;
        std::vector<ReplicaId> lanes;

        std::size_t busy_lanes = 0;
        /// The calls that ended with every lane busy, less the other calls.
        std::ptrdiff_t crowding = 0;
        Seconds notified_at = 0;
        std::size_t failures_in_a_row = 0;

        [[nodiscard]] std::size_t lanes_wanted() const {
            return sharing && !is_retiring ? endpoint.sharings[*sharing] : 0;
        }
    };

    struct Lane {
        ReplicaConnection* connection = nullptr;
        std::unique_ptr<wire::HttpClient> client;
        WidthLearner for_dispatch;
        LatencyLearner for_plans;  ///< A plan counts rows, so this one takes all widths together.
        std::optional<Seconds> busy_since;
        Seconds learnt_at = 0;
    };

    /// The arguments must outlive this object. There is a router for each variant.
    ReplicaConnections(wire::EventLoop& loop, const ServiceSetting& setting,
                       std::vector<Router>& routers, NotifyEvent notify)
        : loop_(&loop),
          setting_(&setting),
          routers_(&routers),
          notify_(std::move(notify)),
          staying_(routers.size()) {}

    void add(Endpoint endpoint, Profiled profile);

    /// These two ignore a connection that has gone. A retiring connection's lanes close as they
    /// fall idle, but a variant's last lanes only once no request waits for them.
    void use(ConnectionId id, std::size_t sharing);
    void retire(ConnectionId id);

    /// Closes the connection at once, and returns the calls that were under way on it.
    [[nodiscard]] std::vector<std::vector<Part>> drop(ConnectionId id);

    [[nodiscard]] Lane& start_call(ReplicaId id);

    /// Returns the call's parts. Only a call that succeeded corrects the latency model.
    [[nodiscard]] std::vector<Part> end_call(ReplicaId id, bool succeeded);

    /// Notes whether a call failed by no fault of its requests. A replica that fails them all, as
    /// after a sticky CUDA error, is broken.
    [[nodiscard]] bool proves_broken(ConnectionId id, bool has_failed);

    /// Forgets old corrections and closes spare lanes. Call it several times a second.
    void tick();

    [[nodiscard]] const std::map<ConnectionId, ReplicaConnection>& all() const {
        return connections_;
    }

    /// How many of the variant's lanes are not about to close.
    [[nodiscard]] std::size_t staying(std::size_t variant) const { return staying_[variant]; }

private:
    [[nodiscard]] Router& router_of(const ReplicaConnection& connection) {
        return (*routers_)[connection.endpoint.variant];
    }
    void learn(ReplicaId id, Lane& lane, std::span<const Part> call, Seconds time);
    void close_lane(ReplicaConnection& connection, ReplicaId id);

    /// Erases a retiring connection once its last lane has closed.
    void close_spare_lanes(ReplicaConnection& connection);
    void recount();

    wire::EventLoop* loop_;
    const ServiceSetting* setting_;
    std::vector<Router>* routers_;
    NotifyEvent notify_;
    std::map<ConnectionId, ReplicaConnection> connections_;
    std::map<ReplicaId, Lane> lanes_;
    std::vector<std::size_t> staying_;
    std::size_t lanes_opened_ = 0;
};

}  // namespace berth::runtime
