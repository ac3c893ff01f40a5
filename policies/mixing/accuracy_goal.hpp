// What accuracy is worth, as a cost rate, at the grid's present intensity.
//
// With a weight a, it follows from the objective of Clover (Li et al., SC 2023, arXiv 2304.09781),
// in which "base" is the most accurate variant alone:
//     (1 - a) (1 - cost_rate x intensity / (base cost_rate x 250))
//         - a (base accuracy - accuracy) / base accuracy
//
// With a floor, it is the price in grams at which the coming day's mean accuracy stays on the
// floor. Accuracy above the floor is saved up in clean hours and spent in dirty ones, and never
// borrowed.
#pragma once

#include <optional>

#include "policies/accounting/rate.hpp"
#include "policies/mixing/mix_planner.hpp"

namespace berth {

struct AccuracyGoal {
    double weight = 1;            ///< From 0, for the least carbon, to 1, for the most accuracy.
    std::optional<double> floor;  ///< The least mean accuracy. With a floor, the weight is unused.
};

struct Forecast {
    double load = 0;
    double headroom = 1;
    std::vector<std::size_t> slots;
    double intensity = 0;  ///< Grams a kWh, now.

    /// The next three are used only with a floor.
    std::vector<Rate::Step> ahead;  ///< The intensity from now on, without gaps.
    Seconds commitment = 0;         ///< For how long the plan may stand.
    double credit = 0;  ///< The sum of accuracy less the floor, over the requests so far.

    std::vector<double> loads_by_name;  ///< As in MixQuery.
};

/// The grid's steps over the next day, up to `end` or the first gap; at least one.
[[nodiscard]] std::vector<Rate::Step> day_ahead(const Rate& grid, Time now, Time end = never);

[[nodiscard]] MixQuery query_for(const AccuracyGoal& goal, const Forecast& forecast,
                                 MixPlanner& planner);

/// The query for the most accurate mix at the least cost rate.
[[nodiscard]] MixQuery base_query(const Forecast& forecast, const Catalogue& catalogue);

/// Clover's objective.
[[nodiscard]] double weighted_score(double weight, double intensity, const Mix& mix,
                                    const Mix& base);

}  // namespace berth
