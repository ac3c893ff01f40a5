// The baseline for a plan of least carbon: the simulated annealing of Clover (Li et al., SC 2023,
// arXiv 2304.09781), among the same plans as berth's planner and with the same scores.
#pragma once

#include <set>

#include "policies/mixing/accuracy_goal.hpp"

namespace berth {

class Annealer {
public:
    /// The planner must outlive the annealer. The search starts from `base`, the most accurate mix.
    Annealer(MixPlanner& planner, double weight, Mix base, std::uint64_t seed)
        : planner_(&planner),
          weight_(weight),
          base_(std::move(base)),
          best_(base_),
          random_(seed) {}

    /// Searches again only if the intensity has moved enough since the last search.
    [[nodiscard]] const Mix& plan(const MixQuery& query, double intensity);

    /// How many plans have been tried. Clover runs each of them live.
    [[nodiscard]] std::size_t trials() const { return tried_.size(); }

private:
    [[nodiscard]] std::size_t neighbour_of(std::size_t plan);

    MixPlanner* planner_;
    double weight_;
    Mix base_;
    Mix best_;
    Random random_;
    std::set<std::size_t> tried_;
    double searched_at_ = -never;
};

}  // namespace berth
