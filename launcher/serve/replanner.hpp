// Plans a running service's mix, on a thread of its own, whenever what the plan rests on has moved.
#pragma once

#include <future>

#include "policies/mixing/accuracy_goal.hpp"

namespace berth::launcher {

class Replanner {
public:
    struct Situation {
        Catalogue catalogue;
        SizeMix sizes;
        Forecast forecast;                       ///< With the slots that no other job holds.
        std::vector<std::size_t> working_slots;  ///< Which it may wait for, if those are too few.
    };

    struct Plan {
        DeploymentPlan lineup;  ///< Empty if there can be none.
        Mix mix;
        Forecast forecast;
    };

    Replanner(AccuracyGoal goal, RoutingRules rules) : goal_(goal), rules_(rules) {}

    /// It passes over one that comes while it is thinking, or that is much like the last.
    void consider(Situation situation, Time now);

    /// A new one, if it is ready.
    [[nodiscard]] std::optional<Plan> take_plan();

private:
    [[nodiscard]] bool needs_a_new_planner(const Situation& situation, Time now) const;
    [[nodiscard]] Plan think(const Situation& situation);

    AccuracyGoal goal_;
    RoutingRules rules_;
    std::optional<MixPlanner> planner_;
    double mean_size_ = 0;  ///< That the planner assumes.
    Time built_at_ = -never;
    Time thought_at_ = -never;
    Forecast last_forecast_;
    DeploymentPlan lineup_;
    std::future<Plan> thought_;  ///< Last, as its thread uses the rest.
};

}  // namespace berth::launcher
