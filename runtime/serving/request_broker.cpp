#include "runtime/serving/request_broker.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "policies/core/ids.hpp"

namespace berth::runtime {
namespace {

using wire::ProtocolError;
using wire::Status;

/// A request that has been on this many replicas as they died is likely to be the cause.
constexpr std::size_t most_replicas_lost = 3;

/// The longest wait, in latency targets. This bounds the queue of a dispatch that never refuses.
constexpr double longest_backlog = 10;

constexpr std::size_t most_forms = 4096;
constexpr std::size_t longest_form = 8192;

[[noreturn]] void refuse(const std::string& why) {
    throw ProtocolError(why, Status::unavailable);
}

}  // namespace

RequestBroker::RequestBroker(wire::EventLoop& loop, const ServiceSetting& setting,
                             Callbacks callbacks)
    : setting_(&setting),
      callbacks_(std::move(callbacks)),
      routers_(setting.variants.size(), Router(setting.rules)),
      connections_(loop, setting, routers_, callbacks_.notify),
      turns_(routers_.size()) {}

void RequestBroker::follow(Routing routing) {
    routing_ = std::move(routing);
}

bool RequestBroker::is_ready(std::optional<std::size_t> variant) const {
    if (!routing_.is_open) return false;
    if (variant) return connections_.staying(*variant) > 0;
    for (std::size_t i = 0; i < routers_.size(); ++i) {
        if (connections_.staying(i) > 0) return true;
    }
    return routing_.is_switching;
}

void RequestBroker::accept(PendingRequest pending) {
    const std::size_t bytes = bytes_in(pending.request.inputs);
    if (!routing_.is_open) refuse("the service is not ready");
    if (!requests_.empty() && bytes_held_ + bytes > setting_->limits.memory) {
        refuse("the queue is full");
    }
    const auto id = id_at<RequestId>(requests_taken_++);
    const std::optional<std::size_t> variant = place(pending, {.request = id,
                                                               .arrival = pending.received_at,
                                                               .items = pending.items,
                                                               .form = form_of(pending),
                                                               .width = pending.width});
    if (!variant) {
        refuse("the request could not be answered within the latency target; try again later");
    }
    pending.variant = *variant;
    bytes_held_ += bytes;
    requests_.emplace(id, std::move(pending));
    start_calls(*variant);
}

std::size_t RequestBroker::next_variant() {
    return turns_.next_served(routing_.shares,
                              [this](std::size_t i) { return connections_.staying(i) > 0; });
}

bool RequestBroker::is_backed_up(std::size_t variant, Time now) const {
    const RequestQueue& queue = routers_[variant].queue();
    return !queue.replicas.empty() && !queue.waiting.empty() &&
           now > queue.waiting.front().arrival + longest_backlog * queue.latency_target;
}

std::optional<std::size_t> RequestBroker::place(const PendingRequest& pending, const Part& part) {
    const Time now = wire::steady_seconds();
    const auto takes_it = [&](std::size_t variant) {
        return !is_backed_up(variant, now) && routers_[variant].offer(part, now);
    };
    if (const auto pinned = pending.pinned_variant) {
        if (connections_.staying(*pinned) == 0 && routing_.shares[*pinned] == 0) {
            refuse("that variant has no replica now; to keep one, give it replicas = { min = 1 }");
        }
        return takes_it(*pinned) ? pinned : std::nullopt;
    }
    const std::size_t first = next_variant();
    if (takes_it(first)) return first;

    const std::vector<double>& accuracies = routing_.accuracies;
    std::vector<std::size_t> others(routers_.size());
    std::iota(others.begin(), others.end(), 0);
    std::ranges::sort(others, std::greater{}, [&](std::size_t i) { return accuracies[i]; });
    const bool may_lower = routing_.may_lower_accuracy || routing_.is_switching;
    for (const std::size_t other : others) {
        if (other == first || connections_.staying(other) == 0) continue;
        if ((may_lower || accuracies[other] >= accuracies[first]) && takes_it(other)) return other;
    }
    if (!routing_.is_switching) return std::nullopt;
    routers_[first].take_back(part);
    return first;
}

/// Requests that differ in nothing but their rows get the same number, and may be merged.
std::uint64_t RequestBroker::form_of(const PendingRequest& pending) {
    if (!pending.is_divisible) return ++forms_made_;
    std::string form = write_request(pending.without_rows(), true).body;
    if (form.size() > longest_form) return ++forms_made_;
    if (forms_.size() > most_forms) forms_.clear();
    return forms_.try_emplace(std::move(form), ++forms_made_).first->second;
}

void RequestBroker::start_calls(std::size_t variant) {
    for (const Replica* replica : routers_[variant].dispatch(wire::steady_seconds())) {
        const ReplicaConnections::Lane& lane = connections_.start_call(replica->id);
        const ReplicaConnections::ReplicaConnection& connection = *lane.connection;
        lane.client->post(connection.infer_route,
                          write_call(replica->call, requests_, connection.profile.takes_binary),
                          std::bind_front(&RequestBroker::on, this, connection.endpoint.connection,
                                          replica->id, variant));
    }
}

void RequestBroker::on(ConnectionId connection, ReplicaId lane, std::size_t variant,
                       const wire::HttpResponse& response) {
    const Status status =
        response.status == Status::unprocessable ? Status::bad_request : response.status;
    const bool is_requests_fault = status == Status::bad_request || status == Status::too_large;
    if (response.status == Status::none ||
        connections_.proves_broken(connection,
                                   response.status != Status::ok && !is_requests_fault)) {
        callbacks_.notify(ConnectionLost{connection, response.problem()});
        drop(connection);
        return;
    }
    const std::vector<Part> call = connections_.end_call(lane, response.status == Status::ok);
    if (response.status != Status::ok) {
        blame(call, ProtocolError(wire::read_error(response.payload.body),
                                  is_requests_fault ? status : Status::failed));
        start_calls(variant);
        return;
    }
    start_calls(variant);  // first, so that the replica works while the answers are written
    try {
        deliver(call, cut_response(call, read_response(response.payload, setting_->limits.memory)));
    } catch (const ProtocolError& error) {
        blame(call, ProtocolError(fmt::format("the replica's answer will not do: {}", error.what()),
                                  Status::failed));
        start_calls(variant);
    }
}

void RequestBroker::deliver(std::span<const Part> call, std::vector<wire::InferResponse> pieces) {
    for (std::size_t i = 0; i < call.size(); ++i) {
        const auto found = requests_.find(call[i].request);
        if (found == requests_.end()) continue;
        PendingRequest& pending = found->second;
        pending.pieces[call[i].first] = std::move(pieces[i]);
        pending.items_done += call[i].items;
        if (pending.items_done == pending.items) callbacks_.answer(take(call[i].request));
    }
}

/// One request must not fail those that it was merged with.
void RequestBroker::blame(std::span<const Part> call, const ProtocolError& error) {
    const bool is_one_request =
        std::ranges::count(call, call.front().request, &Part::request) == std::ssize(call);
    for (const Part& part : call) {
        const auto found = requests_.find(part.request);
        if (found == requests_.end()) continue;
        is_one_request ? fail(part.request, error) : retry_alone(part, found->second);
    }
}

void RequestBroker::retry_alone(Part part, PendingRequest& pending) {
    part.form = ++forms_made_;
    routers_[pending.variant].take_back(part);
}

void RequestBroker::drop(ConnectionId connection) {
    for (const std::vector<Part>& call : connections_.drop(connection)) {
        for (const Part& part : call) {
            const auto found = requests_.find(part.request);
            if (found == requests_.end()) continue;
            found->second.connections_lost.insert(connection);
            if (found->second.connections_lost.size() < most_replicas_lost) {
                retry_alone(part, found->second);
            } else {
                fail(part.request, ProtocolError("every replica that ran it died", Status::failed));
            }
        }
    }
    tick();
}

/// Requests that wait for a variant with no replica start again on a variant that has some.
void RequestBroker::rescue_stranded(std::size_t variant) {
    const RequestQueue& queue = routers_[variant].queue();
    if (!queue.replicas.empty() || queue.waiting.empty()) return;
    for (const Part& part : std::vector(queue.waiting.begin(), queue.waiting.end())) {
        const auto found = requests_.find(part.request);
        if (found == requests_.end() || found->second.pinned_variant ||
            found->second.variant != variant) {
            continue;
        }
        PendingRequest& pending = found->second;
        pending.variant = next_variant();
        if (pending.variant == variant) return;
        routers_[variant].withdraw(part.request);
        pending.pieces.clear();
        pending.items_done = 0;
        routers_[pending.variant].take_back(
            {part.request, part.arrival, pending.items, 0, part.form, part.width});
    }
}

void RequestBroker::tick() {
    connections_.tick();
    const Time cut_off = wire::steady_seconds() - setting_->timeout;
    while (!requests_.empty() && requests_.begin()->second.received_at < cut_off) {
        fail(requests_.begin()->first,
             ProtocolError(fmt::format("no replica answered it within {:g} s", setting_->timeout),
                           Status::unavailable));
    }
    for (std::size_t variant = 0; variant < routers_.size(); ++variant) rescue_stranded(variant);
    for (std::size_t variant = 0; variant < routers_.size(); ++variant) start_calls(variant);
}

void RequestBroker::fail_all(const ProtocolError& error) {
    while (!requests_.empty()) fail(requests_.begin()->first, error);
}

void RequestBroker::fail(RequestId id, const ProtocolError& error) {
    routers_[requests_.at(id).variant].withdraw(id);
    callbacks_.fail(take(id), error);
}

PendingRequest RequestBroker::take(RequestId id) {
    PendingRequest pending = std::move(requests_.extract(id).mapped());
    bytes_held_ -= bytes_in(std::exchange(pending.request.inputs, {}));
    return pending;
}

}  // namespace berth::runtime
