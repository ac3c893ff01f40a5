#include "runtime/serving/replica_connections.hpp"

#include "policies/core/ids.hpp"
#include "wire/http/routes.hpp"

namespace berth::runtime {
namespace {

constexpr Seconds correction_period = 0.2;
constexpr Seconds telling_period = 2;

/// What was learnt of a lane that has since been passed over for this long may be why it was.
constexpr Seconds longest_grudge = 10;

}  // namespace

void ReplicaConnections::add(Endpoint endpoint, Profiled profile) {
    const ConnectionId id = endpoint.link;
    std::string route = wire::model_route(endpoint.model_name) + "/infer";
    links_.emplace(id,
                   ReplicaConnection{std::move(endpoint), std::move(profile), std::move(route)});
}

void ReplicaConnections::use(ConnectionId id, std::size_t sharing) {
    const auto found = links_.find(id);
    if (found == links_.end()) return;
    ReplicaConnection& link = found->second;
    link.sharing = sharing;
    const SharedLatencyModel& model = link.profile.models[sharing];
    while (link.lanes.size() < link.lanes_wanted()) {
        lanes_.emplace(
            link.lanes.emplace_back(id_at<ReplicaId>(lanes_opened_++)),
            Lane{&link,
                 std::make_unique<wire::HttpClient>(*loop_, link.endpoint.address,
                                                    setting_->timeout / 2, setting_->limits.memory),
                 LatencyLearner(*model)});
    }
    for (const ReplicaId lane : link.lanes) {
        lanes_.at(lane).learner = LatencyLearner(*model);
        router_of(link).set_replica(lane, model);
    }
    recount();
    close_spare_lanes(link);
}

void ReplicaConnections::retire(ConnectionId id) {
    const auto found = links_.find(id);
    if (found == links_.end()) return;
    found->second.is_retiring = true;
    recount();
    close_spare_lanes(found->second);
}

std::vector<std::vector<Part>> ReplicaConnections::drop(ConnectionId id) {
    std::vector<std::vector<Part>> calls;
    const auto found = links_.find(id);
    if (found == links_.end()) return calls;
    ReplicaConnection& link = found->second;
    while (!link.lanes.empty()) {
        calls.push_back(router_of(link).finish(link.lanes.back()));
        close_lane(link, link.lanes.back());
    }
    links_.erase(found);
    recount();
    return calls;
}

ReplicaConnections::Lane& ReplicaConnections::start_call(ReplicaId id) {
    Lane& lane = lanes_.at(id);
    lane.busy_since = wire::steady_seconds();
    ++lane.link->busy_lanes;
    return lane;
}

std::vector<Part> ReplicaConnections::end_call(ReplicaId id, bool succeeded) {
    Lane& lane = lanes_.at(id);
    ReplicaConnection& link = *lane.link;
    std::vector<Part> call = router_of(link).finish(id);
    const Seconds started = std::exchange(lane.busy_since, std::nullopt).value_or(0);
    link.crowding += link.busy_lanes-- == link.lanes.size() ? 1 : -1;
    if (succeeded) {
        std::size_t items = 0;
        for (const Part& part : call) items += part.items;
        learn(id, lane, items, wire::steady_seconds() - started);
    }
    close_spare_lanes(link);
    return call;
}

bool ReplicaConnections::proves_broken(ConnectionId id, bool has_failed) {
    constexpr std::size_t most_failures_in_a_row = 8;
    std::size_t& failures = links_.at(id).failures_in_a_row;
    failures = has_failed ? failures + 1 : 0;
    return failures >= most_failures_in_a_row;
}

void ReplicaConnections::learn(ReplicaId id, Lane& lane, std::size_t items, Seconds time) {
    const Seconds now = wire::steady_seconds();
    lane.learner.add(items, time);
    if (now < lane.corrected_at + correction_period) return;
    lane.corrected_at = now;
    ReplicaConnection& link = *lane.link;
    const auto model = std::make_shared<LatencyModel>(lane.learner.model());
    router_of(link).set_replica(id, model);
    if (now < link.told_at + telling_period) return;
    link.told_at = now;
    // A plan needs the times of a replica whose neighbours are busy.
    if (std::exchange(link.crowding, 0) > 0) {
        notify_(Corrected{link.endpoint.link, link.sharing.value_or(0), model});
    }
}

void ReplicaConnections::tidy() {
    const Seconds now = wire::steady_seconds();
    for (auto& [id, lane] : lanes_) {
        if (lane.busy_since || now < lane.corrected_at + longest_grudge) continue;
        lane.corrected_at = now;
        const ReplicaConnection& link = *lane.link;
        const SharedLatencyModel& profiled = link.profile.models[link.sharing.value_or(0)];
        lane.learner = LatencyLearner(*profiled);
        router_of(link).set_replica(id, profiled);
    }
    for (auto next = links_.begin(); next != links_.end();) close_spare_lanes((next++)->second);
}

void ReplicaConnections::close_lane(ReplicaConnection& link, ReplicaId id) {
    router_of(link).remove_replica(id);
    lanes_.erase(id);
    std::erase(link.lanes, id);
}

void ReplicaConnections::close_spare_lanes(ReplicaConnection& link) {
    if (staying_[link.endpoint.variant] == 0 && !link.lanes.empty() &&
        !router_of(link).queue().waiting.empty()) {
        return;
    }
    for (std::size_t i = link.lanes.size(); i-- > 0 && link.lanes.size() > link.lanes_wanted();) {
        if (!lanes_.at(link.lanes[i]).busy_since) close_lane(link, link.lanes[i]);
    }
    if (!link.is_retiring || !link.lanes.empty()) return;
    const ConnectionId id = link.endpoint.link;
    links_.erase(id);
    notify_(ConnectionRetired{id});
}

void ReplicaConnections::recount() {
    std::ranges::fill(staying_, 0);
    for (const auto& [id, link] : links_) staying_[link.endpoint.variant] += link.lanes_wanted();
}

}  // namespace berth::runtime
