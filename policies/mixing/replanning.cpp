#include "policies/mixing/replanning.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace berth {
namespace {

/// Simulating the pools afresh is slow, so latencies and request sizes may drift this far first.
constexpr double tolerated_drift = 0.15;
constexpr Seconds least_time_between_simulations = 5;

/// With a floor, the shares must follow the credit of accuracy, which changes with every request.
constexpr Seconds longest_life_of_a_plan = 5;

/// The share of the cost rate that a switch must save, to be worth loading models.
constexpr double least_saving = 0.03;

bool has_drifted(double value, double before) {
    return std::abs(std::log(value / before)) > tolerated_drift;
}

bool are_alike(const Forecast& one, const Forecast& other) {
    return std::tie(one.load, one.headroom, one.slots, one.intensity, one.loads_by_name) ==
           std::tie(other.load, other.headroom, other.slots, other.intensity, other.loads_by_name);
}

bool is_worth_a_switch(const Mix& best, const Mix& current) {
    const double enough_fitness = best.fitness * (best.fitness < 1 ? 1 - least_saving : 1);
    return current.fitness < enough_fitness ||
           current.cost - best.cost > least_saving * current.cost_rate;
}

}  // namespace

bool ReplanTrigger::must_simulate(const PlanInputs& inputs, Time now) const {
    if (!simulated_) return true;
    bool is_stale = has_drifted(inputs.sizes.mean(), simulated_mean_size_);
    const auto items = static_cast<std::size_t>(std::max(1.0, simulated_mean_size_));
    for (std::size_t i = 0; i < inputs.catalogue.configs.size(); ++i) {
        const std::vector<Sharing>& known = simulated_->configs[i].sharings;
        const std::vector<Sharing>& latest = inputs.catalogue.configs[i].sharings;
        // A config that has been profiled or given up changes which plans there are.
        if (known.size() != latest.size()) return true;
        for (std::size_t j = 0; j < known.size(); ++j) {
            is_stale |= has_drifted(latest[j].model->mean(items), known[j].model->mean(items));
        }
    }
    return is_stale && now >= simulated_at_ + least_time_between_simulations;
}

ReplanTrigger::Verdict ReplanTrigger::judge(const PlanInputs& inputs, Time now) {
    const bool simulates = must_simulate(inputs, now);
    const bool is_due = has_floor_ && now >= searched_at_ + longest_life_of_a_plan;
    if (!simulates && !is_due && are_alike(inputs.forecast, searched_)) return Verdict::keep_plan;
    searched_ = inputs.forecast;
    searched_at_ = now;
    if (!simulates) return Verdict::search;
    simulated_ = inputs.catalogue;
    simulated_mean_size_ = inputs.sizes.mean();
    simulated_at_ = now;
    return Verdict::simulate_and_search;
}

PlanChoice choose_plan(MixPlanner& planner, const AccuracyGoal& goal, const PlanInputs& inputs,
                       const DeploymentPlan& current) {
    const std::vector<DeploymentPlan>& plans = planner.plans();
    if (plans.empty()) return {};
    Forecast forecast = inputs.forecast;
    MixQuery query = query_for(goal, forecast, planner);
    Mix best = planner.best(query);
    if (best.fitness < 1 && forecast.slots != inputs.working_slots) {
        forecast.slots = inputs.working_slots;
        query = query_for(goal, forecast, planner);
        best = planner.best(query);
    }
    const auto kept = static_cast<std::size_t>(std::ranges::find(plans, current) - plans.begin());
    if (kept < plans.size() && planner.fits(kept, query)) {
        Mix staying = planner.mix_on(kept, query);
        if (!is_worth_a_switch(best, staying)) best = std::move(staying);
    }
    DeploymentPlan plan = plans[best.plan];
    return {std::move(plan), std::move(best), std::move(forecast)};
}

}  // namespace berth
