#include "policies/serving/router.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <utility>

namespace berth {
namespace {

/// Both in latency targets.
constexpr double traffic_memory = 500;
constexpr double longest_for_an_idle_pool = 10;

/// A newcomer's call starts before the backlog ahead of it has drained, so it may be longer than
/// what the backlog leaves of the target.
constexpr double call_per_slack = 1.4;

/// Of the latency target, when so large a share of the latest requests has been refused. In an
/// overload the queue stands at whatever is admitted, so with no margin half of it would be late.
double margin_for(double refused_share) {
    constexpr double share_of_a_burst = 0.25;
    constexpr double steepness = 0.4;
    return steepness * std::max(0.0, refused_share - share_of_a_burst);
}

}  // namespace

Router::Router(const RoutingRules& rules)
    : rules_(rules),
      rule_(rules.merges_and_splits() ? rules.dispatch.for_independent_items
                                      : rules.dispatch.for_whole_requests),
      queue_{rules.latency_target},
      recent_(traffic_memory * rules.latency_target) {}

Replica& Router::replica(ReplicaId id) {
    const auto found = std::ranges::find(queue_.replicas, id, &Replica::id);
    assert(found != queue_.replicas.end());
    return *found;
}

void Router::set_replica(ReplicaId id, SharedLatencyModel model) {
    if (std::ranges::count(queue_.replicas, id, &Replica::id) == 0) queue_.replicas.push_back({id});
    replica(id).model = std::move(model);
    weigh_replicas();
}

void Router::remove_replica(ReplicaId id) {
    assert(replica(id).is_idle());
    std::erase_if(queue_.replicas, [&](const Replica& one) { return one.id == id; });
    weigh_replicas();
}

void Router::weigh_replicas() {
    refusal_.reset();
    if (queue_.replicas.empty()) return;
    std::size_t items = SIZE_MAX;
    for (const Replica& one : queue_.replicas) items = std::min(items, one.model->largest());
    const auto time_of = [&](const Replica& one) { return one.model->mean(items); };
    fastest_ = std::ranges::min_element(queue_.replicas, {}, time_of)->model;
    total_worth_ = best_item_rate_ = 0;
    for (Replica& one : queue_.replicas) {
        total_worth_ += one.worth = fastest_->mean(items) / time_of(one);
        best_item_rate_ += one.model->best_within(rules_.latency_target).items_per_second;
    }
}

bool Router::offer(Part request, Time now) {
    if (recent_.add({now, request.items})) {
        refusal_.reset();
        if (rules_.order != RequestOrder::fcfs && recent_.are_enough() && fastest_) {
            order_.emplace(rules_.order, recent_, fastest_, total_worth_);
            reorder(queue_.waiting.size());
        }
    }
    constexpr double gain = 0.01;
    const bool is_refused = rule_.has_hope_for != nullptr && !is_worth_taking(request, now);
    refused_share_ = std::lerp(refused_share_, is_refused ? 1.0 : 0.0, gain);
    if (is_refused) return false;
    request.ticket = taken_++;
    take_back(request);
    return true;
}

bool Router::is_worth_taking(Part request, Time now) {
    if (queue_.replicas.empty()) return true;
    // An idle pool has nobody to spare, and its calls are how a wrong estimate is corrected.
    if (queue_.waiting.empty() && std::ranges::all_of(queue_.replicas, &Replica::is_idle) &&
        (request.items <= fastest_->largest() ||
         fastest_->mean(request.items) <= longest_for_an_idle_pool * rules_.latency_target)) {
        return true;
    }
    if (rules_.merges_and_splits() && best_item_rate_ == 0) return false;
    if (!refusal_) plan_refusals();
    if (refusal_ && !refusal_->admits(backlog(now), request.items)) return false;
    if (!queue_.waiting.empty()) {
        request.arrival -= margin_for(refused_share_) * rules_.latency_target;
    }
    return queue_.waiting.size() <= longest_look ? rule_.has_hope_for(queue_, request, now)
                                                 : now + backlog(now) < queue_.deadline_of(request);
}

void Router::take_back(Part part) {
    part.turn = order_ ? order_->turn_of(part) : part.arrival;
    queue_.add(part);
}

void Router::withdraw(RequestId id) {
    std::erase_if(queue_.waiting, [&](const Part& part) {
        if (part.request == id) queue_.waiting_items -= part.items;
        return part.request == id;
    });
}

std::span<const Replica* const> Router::dispatch(Time now) {
    started_.clear();
    if (queue_.waiting.empty()) return {};
    for (const Replica& one : queue_.replicas) {
        if (one.is_idle()) started_.push_back(&one);
    }
    if (started_.empty()) return {};
    rule_.assign(queue_, now);
    std::erase_if(started_, [](const Replica* one) { return one->is_idle(); });
    // What is left of a request that was split has aged.
    if (rules_.order == RequestOrder::gamma_gittins && rules_.merges_and_splits()) {
        reorder(std::min(queue_.waiting.size(), longest_look));
    }
    return started_;
}

std::vector<Part> Router::finish(ReplicaId id) {
    Replica& ended = replica(id);
    ended.items = 0;
    return std::exchange(ended.call, {});
}

/// Gives the first `count` their turns afresh.
void Router::reorder(std::size_t count) {
    if (!order_) return;
    const auto end = queue_.waiting.begin() + static_cast<std::ptrdiff_t>(count);
    for (auto part = queue_.waiting.begin(); part != end; ++part) {
        part->turn = order_->turn_of(*part);
    }
    std::ranges::stable_sort(queue_.waiting.begin(), end, {}, &Part::turn);
    std::ranges::inplace_merge(queue_.waiting, end, {}, &Part::turn);
}

Seconds Router::backlog(Time now) const {
    Seconds running = 0;
    for (const Replica& one : queue_.replicas) running += one.worth * one.wait(now);
    if (rules_.merges_and_splits()) {
        return running / total_worth_ + static_cast<double>(queue_.waiting_items) / best_item_rate_;
    }
    const std::size_t count = queue_.waiting.size();
    return (running + static_cast<double>(count) * fastest_->mean(queue_.waiting_items / count)) /
           total_worth_;
}

void Router::plan_refusals() {
    if (!recent_.are_enough() || !rules_.merges_and_splits()) return;
    const Seconds target = rules_.latency_target;
    const auto item_rate = [&](Seconds backlog) {
        const Seconds call = std::min(target, call_per_slack * (target - backlog));
        double rate = 0;
        for (const Replica& one : queue_.replicas) {
            rate += one.model->best_within(call).items_per_second;
        }
        return rate;
    };
    refusal_.emplace(target, item_rate, recent_.sizes(), recent_.rate());
}

}  // namespace berth
