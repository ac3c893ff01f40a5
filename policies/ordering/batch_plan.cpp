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

struct Trial {
    std::vector<double> urgencies;
    std::vector<Seconds> ends;  ///< Of each job's chain.
    Seconds makespan = 0;
};

Seconds lower_bound_of(const Pile& pile) {
    Seconds longest = 0;
    Seconds area = 0;
    for (const auto* jobs : {&pile.waiting, &pile.running}) {
        for (const PileJob& job : *jobs) {
            longest = std::max(longest, job.chain);
            area += job.duration * static_cast<double>(job.ranks);
        }
    }
    return std::max(longest, area / static_cast<double>(pile.slots));
}

Trial play(const Pile& pile, std::vector<double> urgencies) {
    Trial trial{std::move(urgencies), std::vector<Seconds>(pile.waiting.size())};
    const auto precedence = [&](std::size_t job) {
        return std::pair(trial.urgencies[job], pile.waiting.size() - job);
    };
    std::map<std::size_t, std::vector<std::size_t>> by_width;  // most urgent last
    for (std::size_t job = 0; job < pile.waiting.size(); ++job) {
        by_width[pile.waiting[job].ranks].push_back(job);
    }
    for (auto& [width, jobs] : by_width) std::ranges::sort(jobs, {}, precedence);

    using Release = std::pair<Seconds, std::size_t>;
    std::priority_queue<Release, std::vector<Release>, std::greater<>> releases;
    std::size_t free = pile.slots;
    Seconds now = 0;
    const auto start = [&](const PileJob& job) {
        free -= job.ranks;
        releases.emplace(now + job.duration, job.ranks);
        trial.makespan = std::max(trial.makespan, now + job.chain);
    };
    std::ranges::for_each(pile.running, start);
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
        start(pile.waiting[job]);
        trial.ends[job] = now + pile.waiting[job].chain;
        next->second.pop_back();
        if (next->second.empty()) by_width.erase(next);
    }
    return trial;
}

std::vector<double> favouring_width(const Pile& pile, double power) {
    std::vector<double> urgencies;
    urgencies.reserve(pile.waiting.size());
    for (const PileJob& job : pile.waiting) {
        urgencies.push_back(job.chain * std::pow(job.ranks, power));
    }
    return urgencies;
}

/// Raises some of the jobs that ended past the bound, and shakes one other to get off plateaus.
std::vector<double> nudged(const Trial& trial, Seconds bound, Random& random) {
    std::vector<double> urgencies = trial.urgencies;
    const Seconds late = std::lerp(trial.makespan, bound, random.fraction());
    for (std::size_t job = 0; job < urgencies.size(); ++job) {
        if (trial.ends[job] >= late && random.below(2) == 0) {
            urgencies[job] *= 1 + random.exponential(0.5);
        }
    }
    urgencies[random.below(urgencies.size())] *= random.log_normal(1);
    return urgencies;
}

}  // namespace

std::vector<double> plan_pile(const Pile& pile, std::size_t effort, Random& random) {
    const Seconds bound = lower_bound_of(pile);
    Trial best = play(pile, favouring_width(pile, 0));
    Trial latest = best;  // it wanders among equals, which the answer should not
    const std::size_t trials = effort / (pile.waiting.size() + pile.running.size());
    const std::array powers{0.5, 1.0, 2.0, 8.0};
    for (std::size_t i = 0; i < trials && best.makespan > close_enough * bound; ++i) {
        Trial trial = play(pile, i < powers.size() ? favouring_width(pile, powers.at(i))
                                                   : nudged(latest, bound, random));
        if (trial.makespan < best.makespan) best = trial;
        if (trial.makespan <= latest.makespan && std::ranges::max(trial.urgencies) < most_urgency) {
            latest = std::move(trial);
        }
    }
    return std::move(best.urgencies);
}

}  // namespace berth
