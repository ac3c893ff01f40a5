// An index ranks each job alone, and cannot see that two gangs fill the cluster together while a
// third leaves a quarter of it idle. For a few jobs that can be preempted, this rolls whole orders
// out and keeps the one with the least sum of finish times.
#pragma once

#include <optional>
#include <vector>

#include "policies/core/ids.hpp"
#include "policies/core/random.hpp"
#include "policies/core/time.hpp"

namespace berth {

struct GangJob {
    std::size_t ranks = 1;
    ClassId job_class{};
    Seconds time = 0;     ///< The job's time left on slots that score 1.
    Seconds restart = 0;  ///< What the job loses each time that it is suspended.
    bool is_running = false;
};

struct GangStage {
    IdVector<ClassId, std::vector<double>> scores;  ///< Each class's scores, the best first.
    std::optional<Seconds> round;  ///< A finish is noticed only at a multiple of this.
};

/// Indices of the jobs, first to last.
using GangOrder = std::vector<std::size_t>;

/// The sum of the jobs' finish times in a rollout. At each finish the jobs are walked in order, and
/// each that fits runs on the best slots that the earlier jobs of its class have left. So the last
/// job of a full cluster gets its straggler.
[[nodiscard]] Seconds sum_of_finishes(const std::vector<GangJob>& jobs, const GangOrder& order,
                                      const GangStage& stage);

/// Starts from the best of `candidates`, the first of them on a tie, and tries moving single jobs.
[[nodiscard]] GangOrder improve_order(const std::vector<GangJob>& jobs,
                                      const std::vector<GangOrder>& candidates,
                                      const GangStage& stage, Random& random);

}  // namespace berth
