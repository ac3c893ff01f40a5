// The hysteresis of a running service: when it plans again, and when a better plan is worth
// switching to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "policies/mixing/accuracy_goal.hpp"

namespace berth {

/// All that a plan rests on.
struct PlanInputs {
    Catalogue catalogue;
    SizeMix sizes;
    Forecast forecast;  ///< Its slots are those that no other job holds.

    /// The slots of each kind that are in service. A plan waits for them if the free are too few.
    std::vector<std::size_t> working_slots;
};

class ReplanTrigger {
public:
    enum class Verdict : std::uint8_t {
        keep_plan,
        search,               ///< The pools that were simulated for earlier searches still hold.
        simulate_and_search,  ///< The search needs a new MixPlanner.
    };

    explicit ReplanTrigger(const AccuracyGoal& goal) : has_floor_(goal.floor.has_value()) {}

    /// The caller must do as the verdict says, since later inputs are compared with these.
    [[nodiscard]] Verdict judge(const PlanInputs& inputs, Time now);

private:
    [[nodiscard]] bool must_simulate(const PlanInputs& inputs, Time now) const;

    bool has_floor_;
    std::optional<Catalogue> simulated_;
    double simulated_mean_size_ = 0;
    Time simulated_at_ = -never;
    Forecast searched_;
    Time searched_at_ = -never;
};

struct PlanChoice {
    DeploymentPlan plan;  ///< Empty if the catalogue allows none.
    Mix mix;
    Forecast forecast;  ///< With the slots that the plan was allowed.
};

/// The best plan, or `current` with new shares if a switch would gain too little.
[[nodiscard]] PlanChoice choose_plan(MixPlanner& planner, const AccuracyGoal& goal,
                                     const PlanInputs& inputs, const DeploymentPlan& current);

}  // namespace berth
