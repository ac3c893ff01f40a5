#include "policies/mixing/accuracy_goal.hpp"

#include <algorithm>
#include <cmath>

namespace berth {
namespace {

constexpr double reference_intensity = 250;
constexpr double least_intensity = 1;

/// The cost rate of the whole range of accuracies: more than any slots cost, and far from a
/// double's limits.
constexpr double priceless = 1e10;

/// The mixes that are the best at some price of accuracy, by rising accuracy.
std::vector<Mix> envelope(MixPlanner& planner, MixQuery query) {
    std::vector<Mix> to_right{planner.best(query)};
    query.cost_rate_per_accuracy = 0;
    std::vector<Mix> corners{planner.best(query)};
    while (!to_right.empty()) {
        const Mix& left = corners.back();
        const Mix& right = to_right.back();
        if (right.accuracy > left.accuracy) {
            // At the price that makes two corners equal, any other that lies between them is
            // better.
            query.cost_rate_per_accuracy =
                (right.cost_rate - left.cost_rate) / (right.accuracy - left.accuracy);
            Mix middle = planner.best(query);
            const double saving = left.cost_rate - middle.cost_rate +
                                  query.cost_rate_per_accuracy * (middle.accuracy - left.accuracy);
            if (saving > 1e-6 * right.cost_rate && left.accuracy < middle.accuracy &&
                middle.accuracy < right.accuracy) {
                to_right.push_back(std::move(middle));
                continue;
            }
            corners.push_back(right);
        }
        to_right.pop_back();
    }
    return corners;
}

/// Whether the credit lasts through every step ahead, at that price in cost rate x intensity.
bool lasts(const std::vector<Mix>& corners, double price, double floor, const Forecast& forecast) {
    double credit = forecast.credit;
    for (const Rate::Step& step : forecast.ahead) {
        const Mix& chosen = *std::ranges::min_element(corners, {}, [&](const Mix& mix) {
            return mix.cost_rate * std::max(step.value, least_intensity) - price * mix.accuracy;
        });
        credit += forecast.load * step.interval.length() * (chosen.accuracy - floor);
        if (credit < 0) return false;
    }
    return true;
}

/// Just too low to last, as the least accuracy of each plan makes up the rest exactly.
double price_for_floor(const std::vector<Mix>& corners, double floor, const Forecast& forecast) {
    double low = 1e-6;
    double high = 1e15;
    while (high > low * (1 + 1e-6)) {
        const double middle = std::sqrt(low * high);
        (lasts(corners, middle, floor, forecast) ? high : low) = middle;
    }
    return low;
}

}  // namespace

std::vector<Rate::Step> day_ahead(const Rate& grid, Time now, Time end) {
    const Interval day{now, std::min(end, now + seconds_per_day)};
    std::vector<Rate::Step> steps;
    for (const Rate::Step& step : grid.during(day)) {
        if (std::isnan(step.value)) break;
        steps.push_back({step.interval.within(day), step.value});
    }
    if (steps.empty()) steps.push_back({day, reference_intensity});
    return steps;
}

MixQuery base_query(const Forecast& forecast, const Catalogue& catalogue) {
    const auto [least, most] = std::ranges::minmax(catalogue.accuracies);
    return {.load = forecast.load,
            .headroom = forecast.headroom,
            .cost_rate_per_accuracy = most > least ? priceless / (most - least) : 0,
            .slots = forecast.slots,
            .loads_by_name = forecast.loads_by_name};
}

MixQuery query_for(const AccuracyGoal& goal, const Forecast& forecast, MixPlanner& planner) {
    MixQuery query = base_query(forecast, planner.catalogue());
    const double dearest = query.cost_rate_per_accuracy;
    const double intensity = std::max(forecast.intensity, least_intensity);
    if (goal.floor) {
        query.cost_rate_per_accuracy = std::min(
            dearest, price_for_floor(envelope(planner, query), *goal.floor, forecast) / intensity);
        const double requests = std::max(1.0, forecast.load * forecast.commitment);
        query.least_accuracy = *goal.floor - forecast.credit / requests;
    } else if (goal.weight < 1 && dearest > 0) {
        const Mix base = planner.best(query);
        query.cost_rate_per_accuracy = goal.weight / (1 - goal.weight) * base.cost_rate *
                                       reference_intensity / (intensity * base.accuracy);
    }
    return query;
}

double weighted_score(double weight, double intensity, const Mix& mix, const Mix& base) {
    return (1 - weight) * (1 - mix.cost_rate * intensity / (base.cost_rate * reference_intensity)) -
           weight * (base.accuracy - mix.accuracy) / base.accuracy;
}

}  // namespace berth
