// One variant's queue and replicas, as a pure state machine. `berth serve` and
// `berth simulate llm` drive the same one.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "policies/llm/engine_speeds.hpp"
#include "policies/llm/request.hpp"
#include "policies/serving/request_order.hpp"

namespace berth {

struct LlmRequest {
    RequestId id{};
    Prompt prompt;
    Time arrival = 0;
    bool is_streamed = false;            ///< Only then is its first token seen.
    std::optional<ReplicaId> failed_on;  ///< That replica gets it again only if there is no other.
};

/// If the request is open on another replica, it is to be cancelled there. Only a batch does that.
struct Sending {
    RequestId request{};
    ReplicaId replica{};
};

class LlmRouter {
public:
    virtual ~LlmRouter() = default;

    /// `speeds` are those of a like replica or of a short trial, if there has been either.
    virtual void add_replica(ReplicaId id, std::optional<EngineSpeeds> speeds, Time now) = 0;

    /// The most requests that may be open on the replica. At first there is no limit, and a replica
    /// that is retiring has 0.
    virtual void limit(ReplicaId id, std::size_t most_open) = 0;

    /// Requires that no request is open on the replica.
    virtual void remove_replica(ReplicaId id) = 0;

    virtual void submit(LlmRequest request, Time now) = 0;

    /// Call it after any other change, and every 20 ms while requests wait or a batch has any open.
    [[nodiscard]] virtual std::vector<Sending> dispatch(Time now) = 0;

    virtual void on_first_token(RequestId id, Time now) = 0;
    virtual void on_answer(RequestId id, const TokenUsage& usage, Time now) = 0;

    /// Forgets a request, waiting or open, that has failed or whose client has left.
    virtual void withdraw(RequestId id, Time now) = 0;

    /// For how long a new request would wait behind others, here and inside a replica.
    [[nodiscard]] virtual Seconds backlog(Time now) const = 0;

    /// How many more requests a batch should submit now.
    [[nodiscard]] virtual std::size_t room() const = 0;

    [[nodiscard]] virtual std::size_t waiting() const = 0;

    /// Nothing until something has been given or learnt.
    [[nodiscard]] virtual std::optional<EngineSpeeds> speeds(ReplicaId id) const = 0;
};

inline constexpr RequestOrder default_llm_order = RequestOrder::boost;

/// Sends each request where it adds the least expected delay. The order is `fcfs` or `boost`.
[[nodiscard]] std::unique_ptr<LlmRouter> least_delay_router(RequestOrder order);

/// Keeps every engine full, and groups together. It is given requests in `batch_order`.
[[nodiscard]] std::unique_ptr<LlmRouter> batch_router();

}  // namespace berth
