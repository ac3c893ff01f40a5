// Runs a study in virtual time, on a table of configurations whose results are known.
#pragma once

#include <vector>

#include "policies/tuning/study.hpp"

namespace berth {

struct TrialTable {
    struct Row {
        Point point;
        double cost = 1;
        /// The loss after each of some equal steps. The last is the result, and NaN fails the
        /// trial.
        std::vector<double> losses;
    };

    Space space;
    std::vector<Row> rows;

    /// Any point gets its nearest row's result.
    [[nodiscard]] const Row& nearest(const Point& point) const;
    [[nodiscard]] double mean_cost() const;

    /// The distance from the table's least result to its median.
    [[nodiscard]] double loss_scale() const;

    /// The regret is 0 for the table's least result, and 1 for its median. No loss counts as the
    /// worst.
    [[nodiscard]] double regret(std::optional<double> loss) const;
};

struct SimulatedStudy {
    StudyRules rules;
    SearchMethod method{};
    std::size_t parallel = 1;  ///< Trials that run at once, all spending at the same rate.
    std::uint64_t seed = 0;
};

struct StudyOutcome {
    std::optional<double> best;
    double spent = 0;
    std::size_t trials = 0;
    Ending ending{};
};

/// Random search draws rows and not points, so that each row is as likely as any other.
[[nodiscard]] StudyOutcome simulate(const SimulatedStudy& setting, const TrialTable& table);

}  // namespace berth
