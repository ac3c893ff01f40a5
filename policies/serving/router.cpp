#include "policies/serving/router.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <utility>

namespace berth {
namespace {

/// All in latency targets.
constexpr double traffic_memory = 500;
constexpr double longest_for_an_idle_pool = 10;
constexpr double lull_that_ends_an_overload = 10;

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

void Router::set_replica(ReplicaId id, LatencyByWidth models) {
    if (std::ranges::count(queue_.replicas, id, &Replica::id) == 0) {
        queue_.replicas.push_back({id, std::move(models)});
    } else {
        replica(id).models = std::move(models);
    }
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
    const auto model_of = [&](const Replica& one) { return one.models.at(usual_width_).get(); };
    std::size_t items = SIZE_MAX;
    for (const Replica& one : queue_.replicas) items = std::min(items, model_of(one)->largest());
    const auto time_of = [&](const Replica& one) { return model_of(one)->mean(items); };
    const auto fastest = std::ranges::min_element(queue_.replicas, {}, time_of);
    fastest_ = static_cast<std::size_t>(fastest - queue_.replicas.begin());
    total_worth_ = best_item_rate_ = 0;
    for (Replica& one : queue_.replicas) {
        total_worth_ += one.worth = time_of(*fastest) / time_of(one);
        best_item_rate_ += model_of(one)->best_within(rules_.latency_target).items_per_second;
    }
}

double Router::weight_of(Width width, std::size_t items) const {
    if (width == usual_width_ || queue_.replicas.empty()) return 1;
    const LatencyModel& usual = *fastest_at(usual_width_);
    // Items that are merged cost what they do in a full call.
    if (rules_.merges_and_splits()) items = usual.largest();
    return fastest_at(width)->mean(items) / usual.mean(items);
}

void Router::note_arrival(const Part& request, Time now) {
    if (!recent_.all().empty() &&
        now > recent_.all().back().time + lull_that_ends_an_overload * rules_.latency_target) {
        refused_share_ = 0;
    }
    median_width_ += std::clamp(request.width - median_width_, -1, 1);
    if (!recent_.add({now, request.items})) return;
    usual_width_ = median_width_;
    weigh_replicas();
    if (rules_.order != RequestOrder::fcfs && recent_.are_enough() && !queue_.replicas.empty()) {
        order_.emplace(rules_.order, recent_, fastest_at(usual_width_), total_worth_);
        reorder(queue_.waiting.size());
    }
}

bool Router::offer(Part request, Time now) {
    note_arrival(request, now);
    constexpr double gain = 0.01;
    const bool is_refused = rule_.has_hope_for != nullptr && !is_worth_taking(request, now);
    refused_share_ = std::lerp(refused_share_, is_refused ? 1.0 : 0.0, gain);
    if (is_refused) return false;
    request.ticket = taken_++;
    take_back(request);
    return true;
}

/// An idle pool has nobody to spare, and its calls are how a wrong estimate is corrected.
bool Router::is_worth_trying_when_idle(const Part& request) const {
    const LatencyModel& model = *fastest_at(request.width);
    return request.items <= model.largest() ||
           model.mean(request.items) <= longest_for_an_idle_pool * rules_.latency_target ||
           (!rules_.merges_and_splits() && model.at_best(request.items) <= rules_.latency_target);
}

bool Router::is_worth_taking(Part request, Time now) {
    if (queue_.replicas.empty()) return true;
    if (queue_.waiting.empty() && std::ranges::all_of(queue_.replicas, &Replica::is_idle) &&
        is_worth_trying_when_idle(request)) {
        return true;
    }
    if (!refusal_) plan_refusals();
    // A narrow request fits in where the usual ones, for which refusals are planned, do not.
    if (refusal_ && request.width >= usual_width_ &&
        !refusal_->admits(backlog(now), static_cast<double>(request.items) *
                                            weight_of(request.width, request.items))) {
        return false;
    }
    if (!queue_.waiting.empty()) {
        request.arrival -= margin_for(refused_share_) * rules_.latency_target;
    }
    return queue_.waiting.size() <= longest_look ? rule_.has_hope_for(queue_, request, now)
                                                 : now + backlog(now) < queue_.deadline_of(request);
}

Time Router::turn_of(const Part& part) const {
    return order_ ? order_->turn_of(part, weight_of(part.width, part.items)) : part.arrival;
}

void Router::take_back(Part part) {
    part.turn = turn_of(part);
    queue_.add(part);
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
        part->turn = turn_of(*part);
    }
    std::ranges::stable_sort(queue_.waiting.begin(), end, {}, &Part::turn);
    std::ranges::inplace_merge(queue_.waiting, end, {}, &Part::turn);
}

Seconds Router::backlog(Time now) const {
    Seconds running = 0;
    for (const Replica& one : queue_.replicas) running += one.worth * one.wait(now);
    if (queue_.waiting.empty()) return running / total_worth_;
    const std::size_t count = queue_.waiting.size();
    const std::size_t mean_items = queue_.waiting_items / count;
    double usual_items = 0;
    for (const auto& [width, items] : queue_.waiting_items_by_width) {
        if (items > 0) usual_items += static_cast<double>(items) * weight_of(width, mean_items);
    }
    if (rules_.merges_and_splits()) return running / total_worth_ + usual_items / best_item_rate_;
    const double weight = usual_items / static_cast<double>(queue_.waiting_items);
    const Seconds each = weight * fastest_at(usual_width_)->mean(mean_items);
    return (running + static_cast<double>(count) * each) / total_worth_;
}

void Router::plan_refusals() {
    if (!recent_.are_enough() || !rules_.merges_and_splits() || best_item_rate_ == 0) return;
    const Seconds target = rules_.latency_target;
    const auto item_rate = [&](Seconds backlog) {
        const Seconds call = std::min(target, call_per_slack * (target - backlog));
        double rate = 0;
        for (const Replica& one : queue_.replicas) {
            rate += one.models.at(usual_width_)->best_within(call).items_per_second;
        }
        return rate;
    };
    refusal_.emplace(target, item_rate, recent_.sizes(), recent_.rate());
}

}  // namespace berth
