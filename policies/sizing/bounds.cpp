#include "policies/sizing/bounds.hpp"

#include "policies/sizing/simplex.hpp"

namespace berth {
namespace {

/// Sizes that take the same time on every replica are one class. Past a limit, so are neighbours,
/// at the smallest of their sizes.
std::vector<SizeMix::Share> classes_of(std::span<const ReplicaCount> pool, const SizeMix& sizes) {
    constexpr std::size_t most_classes = 128;
    std::vector<SizeMix::Share> classes;
    for (const SizeMix::Share& share : sizes.shares()) {
        const auto is_alike = [&](const ReplicaCount& type) {
            return type.model->mean(share.items) == type.model->mean(classes.back().items);
        };
        if (classes.empty() || !std::ranges::all_of(pool, is_alike)) {
            classes.push_back({share.items});
        }
        classes.back().probability += share.probability;
    }
    const std::size_t stride = (classes.size() - 1) / most_classes + 1;
    std::vector<SizeMix::Share> fewer;
    for (std::size_t i = 0; i < classes.size(); ++i) {
        if (i % stride == 0) fewer.push_back({classes[i].items});
        fewer.back().probability += classes[i].probability;
    }
    return fewer;
}

}  // namespace

double item_bound(const LatencyModel& model, const SizeMix& sizes, const RoutingRules& rules) {
    double items_per_second = 0;
    for (const LatencyModel::Row& row : model.rows()) {
        const double on_time = model.share_within(row.items, rules.latency_target);
        items_per_second = std::max(
            items_per_second, static_cast<double>(row.items) * on_time / model.mean(row.items));
    }
    // A call between two rows may be the largest that is in time.
    items_per_second =
        std::max(items_per_second, model.best_within(rules.latency_target).items_per_second);
    double items = 0;
    for (double left = rules.on_time_target; const auto& share : sizes.shares()) {
        const double served = std::min(left, share.probability);
        items += served * static_cast<double>(share.items);
        left -= served;
    }
    return items_per_second / items;
}

double whole_request_bound(std::span<const ReplicaCount> pool, const SizeMix& sizes,
                           const RoutingRules& rules) {
    const std::vector<SizeMix::Share> classes = classes_of(pool, sizes);
    // Time is in latency targets, which keeps the coefficients near 1.
    const std::size_t rate = pool.size() * classes.size();
    const std::size_t on_time = pool.size() + classes.size();
    LinearProgramme programme(on_time + 1, rate + 1);
    programme.coefficient(on_time, rate) = rules.on_time_target;
    for (std::size_t b = 0; b < classes.size(); ++b) {
        programme.coefficient(pool.size() + b, rate) = -classes[b].probability;
        for (std::size_t t = 0; t < pool.size(); ++t) {
            const LatencyModel& model = *pool[t].model;
            const std::size_t x = t * classes.size() + b;
            programme.limit(t) = static_cast<double>(pool[t].count);
            programme.coefficient(t, x) = model.mean(classes[b].items) / rules.latency_target;
            programme.coefficient(pool.size() + b, x) = 1;
            programme.coefficient(on_time, x) =
                -model.share_within(classes[b].items, rules.latency_target);
        }
    }
    // What is less comes of the programme's own tolerances.
    constexpr double least = 1e-3;
    const double most = std::move(programme).maximum_of(rate);
    return most < least ? 0 : most / rules.latency_target;
}

double capacity_bound(std::span<const ReplicaCount> pool, const SizeMix& sizes,
                      const RoutingRules& rules) {
    if (!rules.merges_and_splits()) return whole_request_bound(pool, sizes, rules);
    double sum = 0;
    for (const auto& [model, count] : pool) {
        sum += static_cast<double>(count) * item_bound(*model, sizes, rules);
    }
    return sum;
}

std::vector<SharedLatencyModel> replicas_of(std::span<const ReplicaCount> pool) {
    std::vector<SharedLatencyModel> replicas;
    for (const auto& [model, count] : pool) replicas.insert(replicas.end(), count, model);
    return replicas;
}

}  // namespace berth
