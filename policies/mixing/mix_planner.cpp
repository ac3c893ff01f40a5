#include "policies/mixing/mix_planner.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "policies/mixing/shares.hpp"

namespace berth {
namespace {

constexpr std::size_t most_plans = 30'000;
constexpr double capacity_precision = 0.02;
constexpr double rounding = 1e-9;

/// Of its plain rate, for a pool that cannot meet the target, so that the faster of two still wins.
constexpr double least_capacity = 1e-3;

/// Of its fitness. Not 0, so that the rest is still planned well if that variant cannot run.
constexpr double without_a_named_variant = 1e-6;

}  // namespace

MixPlanner::MixPlanner(Catalogue catalogue, std::optional<LoadTest> test)
    : catalogue_(std::move(catalogue)),
      test_(std::move(test)),
      plans_(deployment_plans(catalogue_, most_plans)) {
    std::map<DeploymentPlan, std::size_t> known;
    for (const DeploymentPlan& plan : plans_) {
        std::vector<std::size_t>& pools = pools_of_.emplace_back();
        for (std::size_t variant = 0; variant < catalogue_.accuracies.size(); ++variant) {
            DeploymentPlan own = plan;
            for (std::size_t i = 0; i < own.size(); ++i) {
                if (catalogue_.variant_of(i) != variant) own[i] = {};
            }
            const auto [entry, is_new] = known.try_emplace(own, pools_.size());
            if (is_new) pools_.push_back(pool_of(own));
            pools.push_back(entry->second);
        }
    }
}

MixPlanner::Pool MixPlanner::pool_of(const DeploymentPlan& uses) const {
    Pool pool;
    for (std::size_t i = 0; i < uses.size(); ++i) {
        if (uses[i].jobs == 0) continue;
        const ReplicaConfig& config = catalogue_.configs[i];
        const Sharing& sharing = config.sharings[uses[i].sharing];
        const auto jobs = static_cast<double>(uses[i].jobs);
        pool.replicas.push_back({sharing.model, uses[i].jobs * sharing.replicas});
        pool.idle_cost_rate += jobs * config.idle_cost_rate;
        pool.busy_cost_rate += jobs * sharing.busy_cost_rate;
        const auto time_of = [&](std::size_t items) { return sharing.model->mean(items); };
        pool.plain_rate += jobs * static_cast<double>(sharing.replicas) /
                           (test_ ? test_->sizes.mean_of(time_of) : time_of(1));
    }
    pool.capacity = pool.plain_rate;
    pool.is_simulated = pool.replicas.empty() || !test_;
    if (pool.replicas.empty() || !test_) return pool;
    pool.capacity = std::max(capacity_bound(pool.replicas, test_->sizes, test_->rules),
                             least_capacity * pool.plain_rate);
    return pool;
}

bool MixPlanner::simulate_a_pool_of(std::size_t plan) {
    for (const std::size_t place : pools_of_[plan]) {
        Pool& pool = pools_[place];
        if (!test_ || std::exchange(pool.is_simulated, true)) continue;
        ++trials_;
        pool.capacity = std::max(
            test_->capacity(replicas_of(pool.replicas), pool.capacity, 0, capacity_precision),
            least_capacity * pool.plain_rate);
        return true;
    }
    return false;
}

Mix MixPlanner::as_known(std::size_t plan, const MixQuery& query) const {
    const double peak = std::max(query.load * query.headroom, rounding);
    const double finest = std::ranges::max(catalogue_.accuracies);
    const double least_accuracy = std::min(query.least_accuracy, finest);
    std::vector<Taker> takers;
    takers.reserve(catalogue_.accuracies.size());
    const auto peak_by_name = [&](std::size_t variant) {
        return query.loads_by_name.empty() ? 0 : query.loads_by_name[variant] * query.headroom;
    };
    for (const std::size_t place : pools_of_[plan]) {
        const double accuracy = catalogue_.accuracies[takers.size()];
        const double capacity = pools_[place].capacity;
        const double taken = peak_by_name(takers.size());
        takers.push_back({std::max((capacity - taken) / peak, capacity / (peak + taken)),
                          query.load * pools_[place].cost_per_request() +
                              query.cost_rate_per_accuracy * (finest - accuracy),
                          accuracy});
    }
    Mix mix{.plan = plan, .shares = cheapest_shares(takers, least_accuracy), .fitness = 1};
    for (std::size_t variant = 0; variant < takers.size(); ++variant) {
        const Pool& pool = pools_[pools_of_[plan][variant]];
        const double share = mix.shares[variant];
        mix.accuracy += share * takers[variant].accuracy;
        mix.cost_rate += pool.idle_cost_rate + share * query.load * pool.cost_per_request();
        mix.cost += pool.idle_cost_rate + share * takers[variant].cost;
        if (share > takers[variant].room * (1 + rounding)) {
            mix.fitness = std::min(mix.fitness, takers[variant].room / share);
        }
    }
    for (std::size_t variant = 0; variant < takers.size(); ++variant) {
        const double capacity = pools_[pools_of_[plan][variant]].capacity;
        // With a share, its room has counted those requests already. A product, unlike a minimum,
        // lets one variant have the slots that another cannot use.
        if (capacity >= peak_by_name(variant) || mix.shares[variant] > 0) continue;
        mix.fitness *= std::max(without_a_named_variant, capacity / peak_by_name(variant));
    }
    if (mix.accuracy < least_accuracy - rounding) mix.fitness = mix.accuracy - least_accuracy;
    return mix;
}

Mix MixPlanner::mix_on(std::size_t plan, const MixQuery& query) {
    while (simulate_a_pool_of(plan)) {
    }
    return as_known(plan, query);
}

bool MixPlanner::fits(std::size_t plan, const MixQuery& query) const {
    return query.slots.empty() ||
           std::ranges::equal(slots_held(catalogue_, plans_[plan]), query.slots, std::less_equal{});
}

/// If none fits the slots that are to be had now, a plan must wait for more.
std::vector<std::size_t> MixPlanner::candidates(const MixQuery& query) const {
    std::vector<std::size_t> fitting;
    for (std::size_t plan = 0; plan < plans_.size(); ++plan) {
        if (fits(plan, query)) fitting.push_back(plan);
    }
    if (fitting.empty()) {
        fitting.resize(plans_.size());
        std::iota(fitting.begin(), fitting.end(), 0);
    }
    return fitting;
}

Mix MixPlanner::best(const MixQuery& query) {
    std::vector<Mix> hopes;
    for (const std::size_t plan : candidates(query)) hopes.push_back(as_known(plan, query));
    const auto is_worse = [](const Mix& one, const Mix& other) {
        return other.is_better_than(one);
    };
    std::ranges::make_heap(hopes, is_worse);
    for (;;) {
        std::ranges::pop_heap(hopes, is_worse);
        Mix& first = hopes.back();
        // One of its pools may have been simulated for another plan since it was scored.
        Mix current = as_known(first.plan, query);
        if (!first.is_better_than(current)) {
            if (!simulate_a_pool_of(first.plan)) return current;
            current = as_known(first.plan, query);
        }
        first = std::move(current);
        std::ranges::push_heap(hopes, is_worse);
    }
}

Mix MixPlanner::best_of_all(const MixQuery& query) {
    std::vector<Mix> mixes;
    for (const std::size_t plan : candidates(query)) mixes.push_back(mix_on(plan, query));
    return *std::ranges::min_element(mixes, &Mix::is_better_than);
}

}  // namespace berth
