// The front end's connections to replicas. A job has a link, and each call that it may be given at
// once is a lane, which a router takes for a replica.
#pragma once

#include <map>

#include "policies/serving/latency_learner.hpp"
#include "runtime/serving/setting.hpp"
#include "wire/http/client.hpp"

namespace berth::runtime {

class ReplicaConnections {
public:
    struct ReplicaConnection {
        Endpoint endpoint;
        Profiled profile;
        std::string infer_route;
        std::optional<std::size_t> sharing;  ///< None until it is put to use.
        bool is_retiring = false;
        std::vector<ReplicaId> lanes;

        std::size_t busy_lanes = 0;
        std::ptrdiff_t crowding =
            0;  ///< Calls that ran beside full lanes, less those that did not.
        Seconds told_at = 0;
        std::size_t failures_in_a_row = 0;

        [[nodiscard]] std::size_t lanes_wanted() const {
            return sharing && !is_retiring ? endpoint.sharings[*sharing] : 0;
        }
    };

    struct Lane {
        ReplicaConnection* connection = nullptr;
        std::unique_ptr<wire::HttpClient> client;
        LatencyLearner learner;
        std::optional<Seconds> busy_since;
        Seconds corrected_at = 0;
    };

    /// All must outlive it. There is a router for each variant.
    ReplicaConnections(wire::EventLoop& loop, const ServiceSetting& setting,
                       std::vector<Router>& routers, NotifyEvent notify)
        : loop_(&loop),
          setting_(&setting),
          routers_(&routers),
          notify_(std::move(notify)),
          staying_(routers.size()) {}

    void add(Endpoint endpoint, Profiled profile);

    /// These two pass over a link that has gone. A retiring link's lanes close as they fall idle,
    /// but a variant's last ones only once nothing waits for them.
    void use(ConnectionId id, std::size_t sharing);
    void retire(ConnectionId id);

    /// Returns the calls that it had.
    [[nodiscard]] std::vector<std::vector<Part>> drop(ConnectionId id);

    [[nodiscard]] Lane& start_call(ReplicaId id);

    /// Returns the call. Its time is learnt from only if it succeeded.
    [[nodiscard]] std::vector<Part> end_call(ReplicaId id, bool succeeded);

    /// Notes whether a call failed by no fault of its requests. A replica that fails them all, as
    /// after a sticky CUDA error, is broken.
    [[nodiscard]] bool proves_broken(ConnectionId id, bool has_failed);

    /// A few times a second.
    void tidy();

    [[nodiscard]] const std::map<ConnectionId, ReplicaConnection>& all() const {
        return connections_;
    }

    /// Of the variant's lanes, those that are not about to close.
    [[nodiscard]] std::size_t staying(std::size_t variant) const { return staying_[variant]; }

private:
    [[nodiscard]] Router& router_of(const ReplicaConnection& connection) {
        return (*routers_)[connection.endpoint.variant];
    }
    void learn(ReplicaId id, Lane& lane, std::size_t items, Seconds time);
    void close_lane(ReplicaConnection& connection, ReplicaId id);

    /// It may be gone afterwards.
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
