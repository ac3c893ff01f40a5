// Plans a running service's mix, on a thread of its own, whenever what the plan rests on has moved.
#pragma once

#include <future>

#include "policies/mixing/accuracy_goal.hpp"

namespace berth::runtime {

class Replanner {
public:
    struct Situation {
        Catalogue catalogue;
        SizeMix sizes;
        Forecast forecast;                       ///< With the slots that no other job holds.
        std::vector<std::size_t> working_slots;  ///< Which it may wait for, if those are too few.
    };

    struct Decision {
        DeploymentPlan plan;  ///< Empty if there can be none.
        Mix mix;
        Forecast forecast;
    };

    Replanner(AccuracyGoal goal, RoutingRules rules, std::launch searches)
        : goal_(goal), rules_(rules), searches_(searches) {}

    /// It passes over one that comes while it is thinking, or that is much like the last.
    void consider(Situation situation, Time now);

    /// A new one, if it is ready.
    [[nodiscard]] std::optional<Decision> take_decision();

private:
    [[nodiscard]] bool needs_a_new_planner(const Situation& situation, Time now) const;
    [[nodiscard]] Decision decide(const Situation& situation);

    AccuracyGoal goal_;
    RoutingRules rules_;
    std::launch searches_;
    std::optional<MixPlanner> planner_;
    double mean_size_ = 0;  ///< That the planner assumes.
    Time built_at_ = -never;
    Time searched_at_ = -never;
    Forecast last_forecast_;
    DeploymentPlan plan_;
    std::future<Decision> search_;  ///< Last, as its thread uses the rest.
};

}  // namespace berth::runtime
