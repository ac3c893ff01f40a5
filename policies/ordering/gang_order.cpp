#include "policies/ordering/gang_order.hpp"

#include <algorithm>
#include <cmath>

namespace berth {
namespace {

/// The work that all rollouts share. One rollout costs the square of the number of jobs.
constexpr std::size_t effort = 100'000;
constexpr std::size_t rollouts_per_job = 8;

/// Less than this share is not worth a change of order.
constexpr double least_gain = 1e-4;

}  // namespace

Seconds sum_of_finishes(const std::vector<GangJob>& jobs, const GangOrder& order,
                        const GangStage& stage) {
    const auto& scores = stage.scores;
    std::vector<std::pair<GangJob, double>> left;  // each with its score
    left.reserve(order.size());
    for (const std::size_t job : order) left.emplace_back(jobs[job], 1);
    IdVector<ClassId, std::size_t> taken(scores.size());
    Seconds sum = 0;
    while (!left.empty()) {
        std::size_t free = scores[ClassId{}].size();
        std::ranges::fill(taken, 0);
        Seconds until_next = never;
        for (auto& [job, score] : left) {
            const bool fits = job.ranks <= free;
            if (job.is_running && !fits) job.time += job.restart;
            job.is_running = fits;
            if (!fits) continue;
            free -= job.ranks;
            taken[job.job_class] += job.ranks;
            score = scores[job.job_class][taken[job.job_class] - 1];
            until_next = std::min(until_next, job.time * score);
        }
        if (stage.round) until_next = std::ceil(until_next / *stage.round) * *stage.round;
        sum += until_next * static_cast<double>(left.size());
        std::erase_if(left, [&](const auto& entry) {
            return entry.first.is_running && entry.first.time * entry.second <= until_next;
        });
        for (auto& [job, score] : left) job.time -= job.is_running ? until_next / score : 0;
    }
    return sum;
}

GangOrder improve_order(const std::vector<GangJob>& jobs, const std::vector<GangOrder>& candidates,
                        const GangStage& stage, Random& random) {
    GangOrder best;
    Seconds least = never;
    const auto consider = [&](const GangOrder& order) {
        const Seconds sum = sum_of_finishes(jobs, order, stage);
        if (sum >= least * (1 - least_gain)) return;
        least = sum;
        best = order;
    };
    std::ranges::for_each(candidates, consider);
    const std::size_t count = jobs.size();
    for (std::size_t rollouts = std::min(rollouts_per_job * count, effort / (count * count));
         rollouts > 0; --rollouts) {
        GangOrder order = best;
        const auto from = order.begin() + static_cast<std::ptrdiff_t>(random.below(count));
        const std::size_t job = *from;
        order.erase(from);
        order.insert(order.begin() + static_cast<std::ptrdiff_t>(random.below(count)), job);
        consider(order);
    }
    return best;
}

}  // namespace berth
