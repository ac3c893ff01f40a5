// Works out the class of one kind of job from what its members do.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "policies/learning/score_learner.hpp"

namespace berth {

/// The class that a GPU's use suggests, by a rule of thumb that has not been calibrated on
/// hardware. A job that mostly waits, for its host or for collectives, feels a slow GPU as little
/// as a memory-bound one.
[[nodiscard]] std::string_view class_by_utilisation(const Utilisation& use,
                                                    double collective_share);

class Classifier {
public:
    /// Returns the name of the class that the GPU's use so far points to, if any.
    [[nodiscard]] std::optional<std::string_view> observe(const Utilisation& use,
                                                          double collective_share);

    /// Returns the class whose scores explain the differences in time between slots clearly better
    /// than the sample's own class does. That is direct evidence, so utilisation is ignored from
    /// then on.
    [[nodiscard]] std::optional<ClassId> observe(const StepSample& sample, const Scores& scores);

private:
    /// The logarithm of each slot's step time.
    using Times = std::vector<std::pair<SlotId, double>>;

    [[nodiscard]] double misfit(const ClassScores& scores) const;

    Utilisation mean_use_;
    double use_samples_ = 0;
    std::map<JobId, Times> latest_;
    std::uint32_t phase_ = 0;  ///< That of `latest_`.
    bool is_settled_by_times_ = false;
};

}  // namespace berth
