// Follows a grid's intensity with a steady load, under each way of planning a service's mix. Power
// is the planner's own model of it, and a switch is free.
#pragma once

#include <array>
#include <string_view>

#include "policies/mixing/accuracy_goal.hpp"

namespace berth {

enum class MixMethod : std::uint8_t { berth, exhaustive, clover };
constexpr auto names_of(MixMethod /*tag*/) {
    return std::to_array<std::string_view>({"berth", "exhaustive", "clover"});
}

struct CarbonScenario {
    Catalogue catalogue;
    LoadTest test;
    AccuracyGoal goal;
    double load = 0;
    Rate grid;
    Interval span;  ///< The time to simulate, in which the grid must have no gap.
    std::uint64_t seed = 0;
};

struct CarbonOutcome {
    struct Period {
        Rate::Step grid;
        Mix mix;
    };
    std::vector<Period> periods;
    std::vector<DeploymentPlan> plans;

    double grams = 0;  ///< All grams here are before PUE.
    double accuracy = 0;
    double score = 0;  ///< Clover's objective, if the goal is a weight.
    bool carries_the_load = true;
    std::size_t trials = 0;
    std::size_t switches = 0;

    /// For comparison, the best mixes that never change: `base` is the most accurate, and `fixed`
    /// is as accurate as this outcome.
    double base_grams = 0;
    double base_accuracy = 0;
    double fixed_grams = 0;
};

/// Clover's method requires a weight.
[[nodiscard]] CarbonOutcome simulate_carbon(const CarbonScenario& scenario, MixMethod method);

}  // namespace berth
