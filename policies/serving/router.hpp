// One model's queue and replicas, as a pure state machine. `berth serve`, `berth size` and
// `berth simulate serve` drive the same one.
#pragma once

#include <optional>
#include <span>

#include "policies/serving/dispatch.hpp"
#include "policies/serving/refusal.hpp"
#include "policies/serving/request_order.hpp"

namespace berth {

struct RoutingRules {
    Seconds latency_target = 0;
    double on_time_target = 0.99;
    Dispatch dispatch = dispatches.front();
    RequestOrder order = RequestOrder::fcfs;
    bool has_independent_items = true;

    [[nodiscard]] bool merges_and_splits() const {
        return has_independent_items && dispatch.for_independent_items.assign != nullptr;
    }
};

/// A request is refused when it comes or never: one that is taken is served, late if need be.
class Router {
public:
    explicit Router(const RoutingRules& rules);

    /// Adds the replica, or corrects what is known of it.
    void set_replica(ReplicaId id, LatencyByWidth models);

    /// Requires that the replica has no call.
    void remove_replica(ReplicaId id);

    /// Returns whether the request is taken.
    [[nodiscard]] bool offer(Part request, Time now);

    /// Queues again a part whose call came to nothing.
    void take_back(Part part);

    /// Drops the parts of the request that still wait.
    void withdraw(RequestId id) { queue_.withdraw(id); }

    /// Starts what should start, and returns the replicas that now have a call to make.
    [[nodiscard]] std::span<const Replica* const> dispatch(Time now);

    /// The replica's call has ended. Returns the call's parts.
    [[nodiscard]] std::vector<Part> finish(ReplicaId id);

    [[nodiscard]] const RequestQueue& queue() const { return queue_; }

    /// The boost's gamma, once a boosted order has seen enough traffic.
    [[nodiscard]] std::optional<double> gamma() const {
        return order_ ? std::optional(order_->gamma()) : std::nullopt;
    }

private:
    [[nodiscard]] Replica& replica(ReplicaId id);
    [[nodiscard]] const SharedLatencyModel& fastest_at(Width width) const {
        return queue_.replicas[fastest_].models.at(width);
    }
    void note_arrival(const Part& request, Time now);
    [[nodiscard]] bool is_worth_trying_when_idle(const Part& request) const;
    [[nodiscard]] bool is_worth_taking(Part request, Time now);
    [[nodiscard]] Seconds backlog(Time now) const;

    /// How many times as long those items take as they would at the usual width.
    [[nodiscard]] double weight_of(Width width, std::size_t items) const;
    [[nodiscard]] Time turn_of(const Part& part) const;
    void weigh_replicas();
    void plan_refusals();
    void reorder(std::size_t count);

    RoutingRules rules_;
    Dispatch::Rule rule_;
    RequestQueue queue_;
    std::vector<const Replica*> started_;
    std::size_t taken_ = 0;

    RecentArrivals recent_;
    Width median_width_ = 0;  ///< Takes one step towards each request's.
    Width usual_width_ = 0;   ///< The median at the last review. The figures below are for it.
    double total_worth_ = 0;
    double best_item_rate_ = 0;
    std::size_t fastest_ = 0;  ///< A place among the replicas, if there are any.
    std::optional<Refusal> refusal_;
    std::optional<BoostedOrder> order_;
    double refused_share_ = 0;  ///< Over about the last hundred requests.
};

}  // namespace berth
