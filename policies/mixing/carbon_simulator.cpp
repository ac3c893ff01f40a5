#include "policies/mixing/carbon_simulator.hpp"

#include "policies/accounting/footprint.hpp"
#include "policies/mixing/annealing.hpp"

namespace berth {

CarbonOutcome simulate_carbon(const CarbonScenario& scenario, MixMethod method) {
    MixPlanner planner(scenario.catalogue, scenario.test);
    Forecast forecast{.load = scenario.load};
    const Mix base = planner.best(base_query(forecast, scenario.catalogue));
    Annealer annealer(planner, scenario.goal.weight, base, scenario.seed);
    const auto choose_mix = [&] {
        const MixQuery query = query_for(scenario.goal, forecast, planner);
        if (method == MixMethod::clover) return annealer.plan(query, forecast.intensity);
        return method == MixMethod::berth ? planner.best(query) : planner.best_of_all(query);
    };

    CarbonOutcome outcome{.plans = planner.plans(), .base_accuracy = base.accuracy};
    for (const Rate::Step& step : scenario.grid.during(scenario.span)) {
        const Interval period = step.interval.within(scenario.span);
        if (period.length() == 0) continue;
        forecast.intensity = step.value;
        forecast.ahead = day_ahead(scenario.grid, period.start, scenario.span.end);
        forecast.commitment = period.length();
        const Mix mix = choose_mix();

        const double weight = period.length() / scenario.span.length();
        forecast.credit +=
            scenario.load * period.length() * (mix.accuracy - scenario.goal.floor.value_or(0));
        outcome.grams += mix.cost_rate * period.length() * step.value / joules_per_kwh;
        outcome.accuracy += weight * mix.accuracy;
        outcome.score += weight * weighted_score(scenario.goal.weight, step.value, mix, base);
        outcome.carries_the_load &= mix.fitness == 1;
        if (!outcome.periods.empty() && outcome.periods.back().mix.plan != mix.plan) {
            ++outcome.switches;
        }
        outcome.periods.push_back({{period, step.value}, mix});
    }
    outcome.trials = method == MixMethod::clover ? annealer.trials() : planner.trials();

    const double grams_per_watt = scenario.grid.integral(scenario.span) / joules_per_kwh;
    outcome.base_grams = base.cost_rate * grams_per_watt;
    outcome.fixed_grams =
        planner.best({.load = scenario.load, .least_accuracy = outcome.accuracy}).cost_rate *
        grams_per_watt;
    return outcome;
}

}  // namespace berth
