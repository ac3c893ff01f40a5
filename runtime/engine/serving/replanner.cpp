#include "runtime/engine/serving/replanner.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "runtime/engine/controller.hpp"

namespace berth::runtime {
namespace {

/// A new planner must simulate its pools afresh, so times and sizes may drift this far first.
constexpr double tolerated_drift = 0.15;
constexpr Seconds shortest_life_of_a_planner = 5;

/// With a floor, the shares follow the credit.
constexpr Seconds longest_life_of_a_plan = 5;

/// Of the power, for a switch to be worth loading models.
constexpr double least_saving = 0.03;

constexpr std::size_t requests_in_a_trial = 4000;

/// Below the front end. At the lowest, a busy replica on its core would starve it just when more
/// replicas are needed.
constexpr int niceness = 5;

bool has_drifted(double value, double before) {
    return std::abs(std::log(value / before)) > tolerated_drift;
}

bool is_alike(const Forecast& one, const Forecast& other) {
    return std::tie(one.load, one.headroom, one.slots, one.intensity) ==
           std::tie(other.load, other.headroom, other.slots, other.intensity);
}

}  // namespace

bool Replanner::needs_a_new_planner(const Situation& situation, Time now) const {
    if (!planner_) return true;
    bool is_stale = has_drifted(situation.sizes.mean(), mean_size_);
    const auto items = static_cast<std::size_t>(std::max(1.0, mean_size_));
    for (std::size_t i = 0; i < situation.catalogue.configs.size(); ++i) {
        const std::vector<Sharing>& known = planner_->catalogue().configs[i].sharings;
        const std::vector<Sharing>& latest = situation.catalogue.configs[i].sharings;
        if (known.size() != latest.size()) return true;
        for (std::size_t j = 0; j < known.size(); ++j) {
            is_stale |= has_drifted(latest[j].model->mean(items), known[j].model->mean(items));
        }
    }
    return is_stale && now >= built_at_ + shortest_life_of_a_planner;
}

void Replanner::consider(Situation situation, Time now) {
    if (search_.valid()) return;
    const bool is_new = needs_a_new_planner(situation, now);
    const bool is_due = goal_.floor && now >= searched_at_ + longest_life_of_a_plan;
    if (!is_new && !is_due && is_alike(situation.forecast, last_forecast_)) return;
    if (is_new) {
        built_at_ = now;
        mean_size_ = situation.sizes.mean();
    }
    searched_at_ = now;
    last_forecast_ = situation.forecast;
    search_ = std::async(searches_, [this, is_new, known = std::move(situation)] {
        if (searches_ == std::launch::async)
            setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), niceness);
        if (is_new) {
            planner_.emplace(known.catalogue, LoadTest{.rules = rules_,
                                                       .sizes = known.sizes,
                                                       .requests = requests_in_a_trial,
                                                       .seeds = 1});
        }
        return decide(known);
    });
}

Replanner::Decision Replanner::decide(const Situation& situation) {
    if (!planner_ || planner_->plans().empty()) return {};
    MixPlanner& planner = *planner_;
    Forecast forecast = situation.forecast;
    MixQuery query = query_for(goal_, forecast, planner);
    Mix best = planner.best(query);
    if (best.fitness < 1 && forecast.slots != situation.working_slots) {
        forecast.slots = situation.working_slots;
        query = query_for(goal_, forecast, planner);
        best = planner.best(query);
    }
    const std::vector<DeploymentPlan>& plans = planner.plans();
    const auto current = static_cast<std::size_t>(std::ranges::find(plans, plan_) - plans.begin());
    if (current < plans.size() && planner.fits(current, query)) {
        Mix staying = planner.mix_on(current, query);
        const bool is_as_fit =
            staying.fitness >= best.fitness * (best.fitness < 1 ? 1 - least_saving : 1);
        if (is_as_fit && staying.cost - best.cost <= least_saving * staying.cost_rate) {
            best = std::move(staying);
        }
    }
    plan_ = plans[best.plan];
    return {plan_, std::move(best), std::move(forecast)};
}

std::optional<Replanner::Decision> Replanner::take_decision() {
    return is_ready(search_) ? std::optional(search_.get()) : std::nullopt;
}

}  // namespace berth::runtime
