#include "runtime/serving/replica_connections.hpp"

#include "policies/core/ids.hpp"
#include "wire/http/routes.hpp"

namespace berth::runtime {
namespace {

constexpr Seconds notifying_period = 2;

}  // namespace

void ReplicaConnections::add(Endpoint endpoint, Profiled profile) {
    const ConnectionId id = endpoint.connection;
    std::string route = wire::model_route(endpoint.model_name) + "/infer";
    connections_.emplace(
        id, ReplicaConnection{std::move(endpoint), std::move(profile), std::move(route)});
}

void ReplicaConnections::use(ConnectionId id, std::size_t sharing) {
    const auto found = connections_.find(id);
    if (found == connections_.end()) return;
    ReplicaConnection& connection = found->second;
    connection.sharing = sharing;
    const SharedLatencyModel& model = connection.profile.models[sharing];
    while (connection.lanes.size() < connection.lanes_wanted()) {
        lanes_.emplace(
            connection.lanes.emplace_back(id_at<ReplicaId>(lanes_opened_++)),
            Lane{&connection,
                 std::make_unique<wire::HttpClient>(*loop_, connection.endpoint.address,
                                                    setting_->timeout / 2, setting_->limits.memory),
                 WidthLearner(model), LatencyLearner(*model)});
    }
    for (const ReplicaId lane : connection.lanes) {
        lanes_.at(lane).for_dispatch = WidthLearner(model);
        lanes_.at(lane).for_plans = LatencyLearner(*model);
        router_of(connection).set_replica(lane, LatencyByWidth(model));
    }
    recount();
    close_spare_lanes(connection);
}

void ReplicaConnections::retire(ConnectionId id) {
    const auto found = connections_.find(id);
    if (found == connections_.end()) return;
    found->second.is_retiring = true;
    recount();
    close_spare_lanes(found->second);
}

std::vector<std::vector<Part>> ReplicaConnections::drop(ConnectionId id) {
    std::vector<std::vector<Part>> calls;
    const auto found = connections_.find(id);
    if (found == connections_.end()) return calls;
    ReplicaConnection& connection = found->second;
    while (!connection.lanes.empty()) {
        calls.push_back(router_of(connection).finish(connection.lanes.back()));
        close_lane(connection, connection.lanes.back());
    }
    connections_.erase(found);
    recount();
    return calls;
}

ReplicaConnections::Lane& ReplicaConnections::start_call(ReplicaId id) {
    Lane& lane = lanes_.at(id);
    lane.busy_since = wire::steady_seconds();
    ++lane.connection->busy_lanes;
    return lane;
}

std::vector<Part> ReplicaConnections::end_call(ReplicaId id, bool succeeded) {
    Lane& lane = lanes_.at(id);
    ReplicaConnection& connection = *lane.connection;
    std::vector<Part> call = router_of(connection).finish(id);
    const Seconds started = std::exchange(lane.busy_since, std::nullopt).value_or(0);
    connection.crowding += connection.busy_lanes-- == connection.lanes.size() ? 1 : -1;
    if (succeeded) learn(id, lane, call, wire::steady_seconds() - started);
    close_spare_lanes(connection);
    return call;
}

bool ReplicaConnections::proves_broken(ConnectionId id, bool has_failed) {
    constexpr std::size_t most_failures_in_a_row = 8;
    std::size_t& failures = connections_.at(id).failures_in_a_row;
    failures = has_failed ? failures + 1 : 0;
    return failures >= most_failures_in_a_row;
}

void ReplicaConnections::learn(ReplicaId id, Lane& lane, std::span<const Part> call, Seconds time) {
    const Seconds now = wire::steady_seconds();
    ReplicaConnection& connection = *lane.connection;
    std::size_t items = 0;
    for (const Part& part : call) items += part.items;
    if (lane.for_dispatch.add(std::ranges::max(call, {}, &Part::width).width, items, time, now)) {
        router_of(connection).set_replica(id, lane.for_dispatch.models());
    }
    lane.for_plans.add(items, time);
    lane.learnt_at = now;
    if (now < connection.notified_at + notifying_period) return;
    connection.notified_at = now;
    // A plan needs the times of a replica whose neighbours are busy.
    if (std::exchange(connection.crowding, 0) > 0) {
        notify_(LatencyCorrected{connection.endpoint.connection, connection.sharing.value_or(0),
                                 std::make_shared<LatencyModel>(lane.for_plans.model())});
    }
}

void ReplicaConnections::tick() {
    const Seconds now = wire::steady_seconds();
    for (auto& [id, lane] : lanes_) {
        if (lane.busy_since) continue;
        const ReplicaConnection& connection = *lane.connection;
        if (lane.for_dispatch.forget_old_corrections(now)) {
            router_of(connection).set_replica(id, lane.for_dispatch.models());
        }
        if (now < lane.learnt_at + WidthLearner::longest_life_of_a_correction) continue;
        lane.learnt_at = now;
        lane.for_plans = LatencyLearner(*connection.profile.models[connection.sharing.value_or(0)]);
    }
    for (auto next = connections_.begin(); next != connections_.end();) {
        close_spare_lanes((next++)->second);
    }
}

void ReplicaConnections::close_lane(ReplicaConnection& connection, ReplicaId id) {
    router_of(connection).remove_replica(id);
    lanes_.erase(id);
    std::erase(connection.lanes, id);
}

void ReplicaConnections::close_spare_lanes(ReplicaConnection& connection) {
    if (staying_[connection.endpoint.variant] == 0 && !connection.lanes.empty() &&
        !router_of(connection).queue().waiting.empty()) {
        return;
    }
    for (std::size_t i = connection.lanes.size();
         i-- > 0 && connection.lanes.size() > connection.lanes_wanted();) {
        if (!lanes_.at(connection.lanes[i]).busy_since) close_lane(connection, connection.lanes[i]);
    }
    if (!connection.is_retiring || !connection.lanes.empty()) return;
    const ConnectionId id = connection.endpoint.connection;
    connections_.erase(id);
    notify_(ConnectionRetired{id});
}

void ReplicaConnections::recount() {
    std::ranges::fill(staying_, 0);
    for (const auto& [id, connection] : connections_) {
        staying_[connection.endpoint.variant] += connection.lanes_wanted();
    }
}

}  // namespace berth::runtime
