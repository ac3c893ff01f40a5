#include "policies/scheduling/weights.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <queue>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

/// A rollout covers only this many jobs. Those behind them count with the last.
constexpr std::size_t most_jobs_rolled_out = 256;

/// Each rollout shakes the running jobs' ends, so that a job which is nearly critical counts too.
constexpr int rollouts = 8;
constexpr double shake = 0.2;

/// The rollouts know nothing of later arrivals, so a job's plain share of the slots counts too.
constexpr double trust_in_rollouts = 0.8;

constexpr double least_weight = 0.003;

struct Piece {
    std::size_t ranks = 1;
    Seconds time = 0;
};

/// Empty if one of the jobs has no estimate.
std::vector<Piece> pieces_of(const std::vector<JobId>& jobs, const Situation& at) {
    std::vector<Piece> pieces;
    for (const JobId id : jobs) {
        const std::optional<Seconds> time = at.ranking.time_left(id, at.now);
        if (!time) return {};
        pieces.push_back({at.job_states.jobs[id].request.demand.slots, *time});
    }
    return pieces;
}

/// The first of the queue, in order.
std::vector<JobId> next_in_queue(const Situation& at) {
    std::vector<QueueKey> keys;
    for (const auto& [demand, lane] : at.queue.lanes()) {
        std::copy_n(lane.begin(), std::min(lane.size(), most_jobs_rolled_out),
                    std::back_inserter(keys));
    }
    std::ranges::sort(keys, std::less{});
    std::vector<JobId> jobs(std::min(keys.size(), most_jobs_rolled_out));
    for (std::size_t i = 0; i < jobs.size(); ++i) jobs[i] = keys[i].job;
    return jobs;
}

/// Starts the waiting jobs strictly in order. Each waits for one end, which traces back to one of
/// the running jobs; adds to `followers` how many wait so for each.
void roll_out(const std::vector<Piece>& running, const std::vector<Piece>& waiting,
              const Situation& at, std::vector<double>& followers) {
    using End =
        std::tuple<Time, std::size_t, std::size_t>;  // when, ranks, the job it traces back to
    std::priority_queue<End, std::vector<End>, std::greater<>> ends;
    std::size_t free = at.estimates.model().cluster.slots.size();
    for (std::size_t job = 0; job < running.size(); ++job) {
        ends.emplace(running[job].time, running[job].ranks, job);
        free -= running[job].ranks;
    }
    End last = ends.top();
    for (const Piece& piece : waiting) {
        for (; free < piece.ranks; ends.pop()) free += std::get<1>(last = ends.top());
        ends.emplace(std::get<0>(last) + piece.time, piece.ranks, std::get<2>(last));
        free -= piece.ranks;
        ++followers[std::get<2>(last)];
    }
    followers[std::get<2>(last)] += static_cast<double>(at.queue.size() - waiting.size());
}

/// For each job of the batch, how many waiting jobs would start sooner if it ended sooner. Empty
/// where that cannot be told.
std::vector<double> count_followers(const Batch& batch, const Situation& at, Random& random) {
    if (!at.order.is_predictable ||
        at.job_states.holders.size() + batch.placements.size() > most_jobs_rolled_out) {
        return {};
    }
    std::vector<JobId> holders;
    holders.reserve(at.job_states.holders.size() + batch.placements.size());
    for (const Placement& job : batch.placements) holders.push_back(job.job);
    for (const JobId id : at.job_states.holders) {
        if (std::ranges::count(holders, id) == 0) holders.push_back(id);
    }
    const std::vector<Piece> waiting = pieces_of(next_in_queue(at), at);
    const std::vector<Piece> running = pieces_of(holders, at);
    std::size_t held = 0;
    for (const Piece& piece : running) held += piece.ranks;
    // Jobs that share slots would count for more than there are.
    if (waiting.empty() || running.empty() || held > at.estimates.model().cluster.slots.size()) {
        return {};
    }

    std::vector<double> followers(holders.size());
    for (int i = 0; i < rollouts; ++i) {
        std::vector<Piece> shaken = running;
        for (Piece& piece : shaken) piece.time *= random.log_normal(shake);
        roll_out(shaken, waiting, at, followers);
    }
    for (double& count : followers) count /= rollouts;
    return followers;
}

/// For each job of the batch, how many of the others come after it in the order.
std::vector<double> count_behind(const Batch& batch, const Situation& at) {
    std::vector<QueueKey> keys;
    keys.reserve(batch.placements.size());
    for (const Placement& job : batch.placements) {
        keys.push_back(at.ranking.key_if_waiting(job.job, at.now));
    }
    std::vector<QueueKey> in_order = keys;
    std::ranges::sort(in_order, std::less{});
    std::vector<double> behind;
    behind.reserve(keys.size());
    for (const QueueKey& key : keys) {
        behind.push_back(static_cast<double>(in_order.end() -
                                             std::ranges::upper_bound(in_order, key, std::less{})));
    }
    return behind;
}

/// Where only the last finish counts, so does a job's own, by how near it is to being the last.
std::vector<double> own_weights(const Batch& batch, const Situation& at) {
    std::vector<double> weights;
    weights.reserve(batch.placements.size());
    for (const Placement& job : batch.placements) {
        weights.push_back(at.ranking.time_left(job.job, at.now).value_or(0) +
                          at.job_states.jobs[job.job].chain_after);
    }
    const Seconds longest = std::ranges::max(weights);
    for (double& weight : weights) {
        weight = at.order.plans_the_batch && longest > 0
                     ? least_weight + 0.1 * weight / longest + std::pow(weight / longest, 4)
                     : 1;
    }
    return weights;
}

/// For the jobs that stay put and have an estimate, over the mean of those; 1 for the others.
std::vector<double> relative_lengths(const Batch& batch, const Situation& at) {
    std::vector<double> lengths;
    std::vector<Seconds> known;
    for (const Placement& job : batch.placements) {
        lengths.push_back(job.stays_put ? at.ranking.time_left(job.job, at.now).value_or(0) : 0);
        if (lengths.back() > 0) known.push_back(lengths.back());
    }
    const Seconds typical = known.empty() ? 1 : mean(known);
    for (double& length : lengths) {
        length = length > 0 ? std::max(length / typical, least_weight) : 1;
    }
    return lengths;
}

}  // namespace

void weigh(Batch& batch, const Situation& situation, Random& random) {
    const auto slot_count = static_cast<double>(situation.estimates.model().cluster.slots.size());
    const std::vector<double> followers = count_followers(batch, situation, random);
    const std::vector<double> behind = situation.order.preempts
                                           ? count_behind(batch, situation)
                                           : std::vector<double>(batch.placements.size());

    // A job that ends sooner gains that much itself, and frees its slots for those that come after.
    std::vector<double> weights = own_weights(batch, situation);
    for (std::size_t i = 0; i < weights.size(); ++i) {
        const double share = static_cast<double>(batch.placements[i].demand.slots) / slot_count;
        const double by_share = share * (static_cast<double>(situation.queue.size()) + behind[i]);
        weights[i] +=
            followers.empty() ? by_share : std::lerp(by_share, followers[i], trust_in_rollouts);
    }
    // One that can be moved is placed for the moment, but one that stays put for all of its time.
    const std::vector<double> lengths = relative_lengths(batch, situation);
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= lengths[i];
    const double typical = mean(weights);
    for (std::size_t i = 0; i < weights.size(); ++i) {
        batch.placements[i].weight = weights[i] / typical;
    }
}

}  // namespace berth
