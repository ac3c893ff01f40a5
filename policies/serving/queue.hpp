// What a dispatch rule works on: the requests that wait, and the replicas.
#pragma once

#include <cmath>
#include <cstdint>
#include <deque>
#include <vector>

#include "policies/serving/latency_model.hpp"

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
    std::size_t ticket = 0;  ///< How many the router had taken before it.
    Time turn = 0;           ///< The lowest is served first.
};

struct Replica {
    ReplicaId id{};
    SharedLatencyModel model;
    double worth = 1;  ///< Of its time: its speed on large calls, over the fastest replica's.

    std::vector<Part> call;
    std::size_t items = 0;  ///< In that call.
    Time free_at = 0;       ///< As expected.

    [[nodiscard]] bool is_idle() const { return call.empty(); }

    /// A call that is overdue is expected to take as long again, so that nothing waits for one that
    /// hangs.
    [[nodiscard]] Seconds wait(Time now) const { return is_idle() ? 0 : std::abs(free_at - now); }
};

struct RequestQueue {
    Seconds latency_target = 0;
    std::deque<Part> waiting;  ///< By turn.
    std::size_t waiting_items = 0;
    std::vector<Replica> replicas;

    [[nodiscard]] Time deadline_of(const Part& part) const { return part.arrival + latency_target; }
    void add(const Part& part);

    /// Moves up to `items` of the part at that place into the replica's call. What is left of it
    /// keeps the place. Returns how many it moved.
    std::size_t give(std::size_t place, Replica& replica, Time now, std::size_t items = SIZE_MAX);
};

}  // namespace berth
