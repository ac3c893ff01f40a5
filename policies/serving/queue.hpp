// What a dispatch rule works on: the requests that wait, and the replicas.
#pragma once

#include <cmath>
#include <cstdint>
#include <deque>
#include <vector>

#include "policies/serving/latency_by_width.hpp"

namespace berth {

enum class RequestId : std::uint64_t {};
enum class ReplicaId : std::uint64_t {};

/// All of a request's items, or a run of them.
struct Part {
    RequestId request{};
    Time arrival = 0;
    std::size_t items = 1;
    std::size_t first = 0;
    std::uint64_t form = 0;  ///< Only parts of one form can share a call.
    Width width = 0;
    std::size_t ticket = 0;  ///< How many requests the router had taken before this one.
    Time turn = 0;           ///< The part with the lowest turn is served first.
};

struct Replica {
    ReplicaId id{};
    LatencyByWidth models;
    double worth = 1;  ///< The replica's speed on large calls, over the fastest replica's.

    std::vector<Part> call;
    std::size_t items = 0;  ///< The items in `call`.
    Width width = 0;        ///< The widest of the parts in `call`, by which the call is timed.
    Time free_at = 0;       ///< When `call` is expected to end.

    [[nodiscard]] bool is_idle() const { return call.empty(); }
    [[nodiscard]] const LatencyModel& model_for(const Part& part) const {
        return *models.at(part.width);
    }

    /// The time until the replica is free. An overdue call is expected to be as late again, so that
    /// nothing waits for a call that hangs.
    [[nodiscard]] Seconds wait(Time now) const { return is_idle() ? 0 : std::abs(free_at - now); }
};

struct RequestQueue {
    Seconds latency_target = 0;
    std::deque<Part> waiting;  ///< Sorted by turn.
    std::size_t waiting_items = 0;
    std::map<Width, std::size_t> waiting_items_by_width;
    std::vector<Replica> replicas;

    [[nodiscard]] Time deadline_of(const Part& part) const { return part.arrival + latency_target; }
    void add(const Part& part);
    void withdraw(RequestId id);

    /// Moves up to `items` of the part at that place into the replica's call. The rest of the part
    /// keeps the place. Returns how many items were moved.
    std::size_t give(std::size_t place, Replica& replica, Time now, std::size_t items = SIZE_MAX);
};

}  // namespace berth
