#include "policies/mixing/annealing.hpp"

#include <cmath>
#include <functional>

namespace berth {
namespace {

// Clover's own constants.
constexpr double least_change_of_intensity = 12.5;
constexpr std::size_t farthest_neighbour = 4;
constexpr std::size_t most_trials = 10;
constexpr int most_steps_without_gain = 5;
constexpr double first_temperature = 100e-4;
constexpr double cooling = 5e-4;
constexpr double last_temperature = 10e-4;

/// In jobs that would be started or stopped.
std::size_t distance(const DeploymentPlan& one, const DeploymentPlan& other) {
    std::size_t sum = 0;
    for (std::size_t i = 0; i < one.size(); ++i) {
        const auto [fewer, more] = std::minmax(one[i].jobs, other[i].jobs);
        sum += one[i].sharing == other[i].sharing ? more - fewer : more + fewer;
    }
    return sum;
}

}  // namespace

std::size_t Annealer::neighbour_of(std::size_t plan) {
    const std::vector<DeploymentPlan>& plans = planner_->plans();
    std::vector<std::size_t> near;
    for (std::size_t other = 0; other < plans.size(); ++other) {
        if (other != plan && distance(plans[plan], plans[other]) <= farthest_neighbour) {
            near.push_back(other);
        }
    }
    return near.empty() ? plan : near[random_.below(near.size())];
}

const Mix& Annealer::plan(const MixQuery& query, double intensity) {
    if (std::abs(intensity - searched_at_) <= least_change_of_intensity) return best_;
    searched_at_ = intensity;
    // Clover scales an overloaded trial's score down, which would raise a negative one.
    const auto score_of = [&](const Mix& mix) {
        const double score = weighted_score(weight_, intensity, mix, base_);
        return score - std::abs(score) * (1 - mix.fitness);
    };

    best_ = planner_->mix_on(best_.plan, query);
    for (const std::size_t plan : tried_) {
        best_ = std::min(best_, planner_->mix_on(plan, query), std::mem_fn(&Mix::is_better_than));
    }
    Mix current = best_;
    const std::size_t last_trial = tried_.size() + most_trials;
    double temperature = first_temperature;
    for (int idle = 0; idle < most_steps_without_gain && tried_.size() < last_trial; ++idle) {
        Mix next = planner_->mix_on(neighbour_of(current.plan), query);
        tried_.insert(next.plan);
        if (next.is_better_than(best_)) {
            best_ = next;
            idle = -1;
        }
        if (random_.fraction() < std::exp((score_of(next) - score_of(current)) / temperature)) {
            current = std::move(next);
        }
        temperature = std::max(last_temperature, temperature - cooling);
    }
    return best_;
}

}  // namespace berth
