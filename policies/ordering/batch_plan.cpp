#include "policies/ordering/batch_plan.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <queue>

namespace berth {
namespace {

/// Estimates are not so exact that more would be worth the time.
constexpr double close_enough = 1.001;

/// Urgencies are only ever multiplied, and must stay finite.
constexpr double most_urgency = 1e100;

struct Rollout {
    std::vector<double> urgencies;
    std::vector<Seconds> ends;  ///< Of each job's chain.
    Seconds makespan = 0;
};

Seconds lower_bound_of(const JobBatch& batch) {
    Seconds longest = 0;
    Seconds area = 0;
    for (const auto* jobs : {&batch.waiting, &batch.running}) {
        for (const BatchJob& job : *jobs) {
            longest = std::max(longest, job.chain);
            area += job.duration * static_cast<double>(job.ranks);
        }
    }
    return std::max(longest, area / static_cast<double>(batch.slots));
}

Rollout roll_out(const JobBatch& batch, std::vector<double> urgencies) {
    Rollout rollout{std::move(urgencies), std::vector<Seconds>(batch.waiting.size())};
    const auto precedence = [&](std::size_t job) {
        return std::pair(rollout.urgencies[job], batch.waiting.size() - job);
    };
    std::map<std::size_t, std::vector<std::size_t>> by_width;  // most urgent last
    for (std::size_t job = 0; job < batch.waiting.size(); ++job) {
        by_width[batch.waiting[job].ranks].push_back(job);
    }
    for (auto& [width, jobs] : by_width) std::ranges::sort(jobs, {}, precedence);

    using Release = std::pair<Seconds, std::size_t>;
    std::priority_queue<Release, std::vector<Release>, std::greater<>> releases;
    std::size_t free = batch.slots;
    Seconds now = 0;
    const auto start = [&](const BatchJob& job) {
        free -= job.ranks;
        releases.emplace(now + job.duration, job.ranks);
        rollout.makespan = std::max(rollout.makespan, now + job.chain);
    };
    std::ranges::for_each(batch.running, start);
    while (!by_width.empty()) {
        const auto too_wide = by_width.upper_bound(free);
        const auto next = std::ranges::max_element(
            by_width.begin(), too_wide, {},
            [&](const auto& lane) { return precedence(lane.second.back()); });
        if (next == too_wide) {
            for (now = releases.top().first; !releases.empty() && releases.top().first == now;
                 releases.pop()) {
                free += releases.top().second;
            }
            continue;
        }
        const std::size_t job = next->second.back();
        start(batch.waiting[job]);
        rollout.ends[job] = now + batch.waiting[job].chain;
        next->second.pop_back();
        if (next->second.empty()) by_width.erase(next);
    }
    return rollout;
}

std::vector<double> favouring_width(const JobBatch& batch, double power) {
    std::vector<double> urgencies;
    urgencies.reserve(batch.waiting.size());
    for (const BatchJob& job : batch.waiting) {
        urgencies.push_back(job.chain * std::pow(job.ranks, power));
    }
    return urgencies;
}

/// Raises some of the jobs that ended past the bound, and shakes one other to get off plateaus.
std::vector<double> nudged(const Rollout& rollout, Seconds bound, Random& random) {
    std::vector<double> urgencies = rollout.urgencies;
    const Seconds late = std::lerp(rollout.makespan, bound, random.fraction());
    for (std::size_t job = 0; job < urgencies.size(); ++job) {
        if (rollout.ends[job] >= late && random.below(2) == 0) {
            urgencies[job] *= 1 + random.exponential(0.5);
        }
    }
    urgencies[random.below(urgencies.size())] *= random.log_normal(1);
    return urgencies;
}

}  // namespace

std::vector<double> plan_batch(const JobBatch& batch, std::size_t effort, Random& random) {
    const Seconds bound = lower_bound_of(batch);
    Rollout best = roll_out(batch, favouring_width(batch, 0));
    if (!batch.earlier_urgencies.empty()) {
        Rollout as_before = roll_out(batch, batch.earlier_urgencies);
        if (as_before.makespan <= best.makespan) best = std::move(as_before);
    }
    Rollout latest = best;  // it wanders among equals, which the answer should not
    const std::size_t rollouts = effort / (batch.waiting.size() + batch.running.size());
    const std::array powers{0.5, 1.0, 2.0, 8.0};
    for (std::size_t i = 0; i < rollouts && best.makespan > close_enough * bound; ++i) {
        Rollout rollout = roll_out(batch, i < powers.size() ? favouring_width(batch, powers.at(i))
                                                            : nudged(latest, bound, random));
        if (rollout.makespan < best.makespan) best = rollout;
        if (rollout.makespan <= latest.makespan &&
            std::ranges::max(rollout.urgencies) < most_urgency) {
            latest = std::move(rollout);
        }
    }
    return std::move(best.urgencies);
}

}  // namespace berth
