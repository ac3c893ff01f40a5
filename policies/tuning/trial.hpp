#pragma once

#include "policies/core/ids.hpp"
#include "policies/tuning/learning_curve.hpp"
#include "policies/tuning/searcher.hpp"
#include "policies/tuning/trial_state.hpp"

namespace berth {

enum class TrialId : std::uint32_t {};

struct Trial {
    Point point;
    TrialState state{};
    double cost = 0;
    double lost_cost = 0;  ///< The part of `cost` that was lost with a machine.
    LearningCurve curve;
    std::vector<double> rung_losses;
    std::size_t rungs_judged = 0;  ///< A trial that passes one of these again is not judged again.

    [[nodiscard]] double own_cost() const { return cost - lost_cost; }
    [[nodiscard]] std::optional<double> loss() const {
        return curve.readings().empty() ? std::nullopt
                                        : std::optional(curve.readings().back().loss);
    }
};

using Trials = IdVector<TrialId, Trial>;

}  // namespace berth
