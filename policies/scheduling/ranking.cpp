#include "policies/scheduling/ranking.hpp"

#include <cmath>
#include <numeric>

#include "policies/ordering/batch_plan.hpp"
#include "policies/ordering/gang_order.hpp"

namespace berth {
namespace {

/// A waiting job must beat a running one by this many of its restarts.
constexpr double margin_in_restarts = 2;

constexpr std::size_t most_gangs_arranged = 64;

/// One change to the queue pays for giving this many jobs a new key.
constexpr std::size_t jobs_per_change = 256;

/// The effort of the batch's plan, in jobs rolled out. A core manages some five million a second.
constexpr std::size_t planning_per_new_job = 2'000;
constexpr std::size_t most_planning = 1'500'000;
constexpr std::size_t least_planning_of_a_tier = 3'000;

/// The jobs that a plan has given a turn go before all others, and those that it left go after.
constexpr double rank_of_the_first_turn = -1e15;
constexpr double rank_of_the_deferred = 1e12;

IdVector<ClassId, std::vector<double>> sorted_scores(const Scores& scores) {
    IdVector<ClassId, std::vector<double>> sorted;
    for (const ClassScores& of_class : scores) {
        std::ranges::sort(sorted[sorted.add({of_class.of.begin(), of_class.of.end()})]);
    }
    return sorted;
}

}  // namespace

Ranking::Ranking(const Policy& policy, const JobStates& job_states, const Estimates& estimates)
    : order_(&rule_of(policy.order)),
      round_(policy.round),
      job_states_(&job_states),
      estimates_(&estimates),
      sizes_(std::max({1.0, policy.round.value_or(0),
                       least_run_in_restarts * policy.restart_cost.value_or(0)})),
      learns_sizes_(order_->goes_by_size && order_->hides_estimates),
      random_(policy.seed) {
    for (const Slot& slot : estimates.model().cluster.slots) {
        widest_node_ = std::max(widest_node_, static_cast<std::size_t>(slot.number) + 1);
    }
    for (const SizeSample& sample : policy.history) {
        sizes_.note_progress(sample.group, 0, sample.work);
        if (sample.finished) sizes_.note_completion(sample.group, sample.work);
    }
}

double Ranking::stretch_of(const JobProgress& job) const {
    if (job.planned_slowdown > 0) return job.planned_slowdown;
    return job.request.demand.slots > widest_node_
               ? estimates_->sensitivity_of(job.request).locality_penalty
               : 1;
}

std::optional<Seconds> Ranking::time_left(JobId id, Time now) const {
    const JobProgress& job = job_states_->jobs[id];
    const std::optional<Seconds> left = job.work_left(now);
    return left ? std::optional(*left * stretch_of(job)) : std::nullopt;
}

/// A job with no estimate is taken to be as long as the others are on average.
Seconds Ranking::chain_of(JobId id, Time now) const {
    const Seconds typical = estimates_count_ > 0 ? estimates_sum_ / estimates_count_ : 1;
    return time_left(id, now).value_or(typical) + job_states_->jobs[id].chain_after;
}

/// What is left of a job, or where that is unknown, the time that it would cost to see a job end.
Seconds Ranking::index_time(JobId id, Time now) {
    if (const std::optional<Seconds> known = time_left(id, now)) return *known;
    const JobProgress& job = job_states_->jobs[id];
    const SizeGroup group = job.size_group();
    return stretch_of(job) * (job.request.checkpoints ? sizes_.rank(group, job.work_at(now))
                                                      : sizes_.mean_size(group));
}

class Ranking::JobView final : public RankedJob {
public:
    JobView(Ranking& ranking, JobId id, Time now)
        : ranking_(&ranking), job_(&ranking.job_states_->jobs[id]), id_(id), now_(now) {}

    [[nodiscard]] Time submitted() const override { return job_->submitted; }
    [[nodiscard]] std::size_t slots() const override { return job_->request.demand.slots; }
    [[nodiscard]] std::optional<Seconds> estimate() const override {
        return job_->request.estimate;
    }
    [[nodiscard]] Seconds attained() const override { return job_->attained_at(now_); }
    [[nodiscard]] Seconds size_left() const override { return ranking_->index_time(id_, now_); }
    [[nodiscard]] Seconds chain() const override { return ranking_->chain_of(id_, now_); }
    [[nodiscard]] double urgency() const override {
        return ranking_->notes_[id_].urgency_per_chain;
    }
    [[nodiscard]] Seconds preemption_margin() const override {
        if (!job_->is_running()) return 0;
        return margin_in_restarts * ranking_->estimates_->restart_cost_of(job_->request);
    }

private:
    Ranking* ranking_;
    const JobProgress* job_;
    JobId id_;
    Time now_;
};

double Ranking::rank(JobId id, Time now) {
    if (const auto turn = job_states_->jobs[id].planned_turn) return rank_of_the_first_turn + *turn;
    if (job_states_->jobs[id].is_deferred) return rank_of_the_deferred - chain_of(id, now);
    const auto arranged = arranged_.find(id);
    return arranged != arranged_.end() ? arranged->second : order_->rank(JobView(*this, id, now));
}

QueueKey Ranking::key(JobId id, Time now) {
    QueueKey key = key_if_waiting(id, now);
    if (job_states_->jobs[id].is_running() && !order_->preempts) key.rank = -never;
    return key;
}

QueueKey Ranking::key_if_waiting(JobId id, Time now) {
    const JobProgress& job = job_states_->jobs[id];
    return {job.request.priority, now < job.favoured_until, rank(id, now), id};
}

Seconds Ranking::scale_of(JobId id, Time now) {
    return std::max(sizes_.typical_size(),
                    order_->goes_by_size
                        ? index_time(id, now)
                        : time_left(id, now).value_or(job_states_->jobs[id].attained_at(now)));
}

void Ranking::note_submitted(JobId id) {
    notes_.add({});
    const std::optional<Seconds> estimate = job_states_->jobs[id].request.estimate;
    estimates_sum_ += estimate.value_or(0);
    estimates_count_ += estimate ? 1 : 0;
}

void Ranking::note_pending(JobId id) {
    if (order_->goes_by_size && !job_states_->jobs[id].request.estimate) learns_sizes_ = true;
}

void Ranking::note_progress(JobId id, Time now) {
    const JobProgress& job = job_states_->jobs[id];
    const Seconds work = job.work_at(now);
    sizes_.note_progress(job.size_group(), std::exchange(notes_[id].work_noted, work), work);
}

void Ranking::note_end(JobId id, bool is_complete) {
    const JobProgress& job = job_states_->jobs[id];
    note_progress(id, job.submitted);  // it is paused, so any time will do
    if (is_complete) sizes_.note_completion(job.size_group(), job.work);
}

bool Ranking::is_refresh_due(std::size_t waiting_count) {
    const bool plans = order_->plans_the_batch && estimates_count_ > 0;
    const std::size_t jobs = waiting_count + job_states_->holders.size();
    const bool arranges =
        order_->goes_by_size && (jobs <= most_gangs_arranged || !arranged_.empty());
    if (learns_sizes_) ++changes_;
    return arranges ||
           ((learns_sizes_ || plans) && waiting_count > 0 && changes_ * jobs_per_change >= jobs);
}

void Ranking::refresh(const std::vector<JobId>& waiting, Time now) {
    if (learns_sizes_) {
        for (const JobId id : job_states_->holders) note_progress(id, now);
        sizes_.refresh();
    }
    if (order_->goes_by_size) {
        arrange_gangs(waiting, now);
    } else {
        plan(waiting, now);
    }
    changes_ = 0;
}

/// The jobs keep the index's ranks, but trade them among themselves.
void Ranking::arrange_gangs(std::vector<JobId> jobs, Time now) {
    const std::map<JobId, double> before = std::exchange(arranged_, {});
    if (jobs.size() + job_states_->holders.size() > most_gangs_arranged) return;
    jobs.insert(jobs.end(), job_states_->holders.begin(), job_states_->holders.end());
    if (jobs.empty() || !std::ranges::all_of(jobs, [&](JobId id) {
            const JobProgress& job = job_states_->jobs[id];
            return job.request.checkpoints && job.planned_slowdown == 0;
        })) {
        return;
    }

    std::ranges::sort(jobs, {}, [&](JobId id) { return std::pair(rank(id, now), id); });
    std::vector<GangJob> gangs;
    std::vector<double> ranks;
    for (const JobId id : jobs) {
        const JobProgress& job = job_states_->jobs[id];
        gangs.push_back({job.request.demand.slots,
                         estimates_->sensitivity_of(job.request).job_class, index_time(id, now),
                         margin_in_restarts * estimates_->restart_cost_of(job.request),
                         job.is_running()});
        ranks.push_back(rank(id, now));
    }
    GangOrder by_index(jobs.size());
    std::iota(by_index.begin(), by_index.end(), 0);
    GangOrder as_before = by_index;
    std::ranges::stable_sort(as_before, {}, [&](std::size_t i) {
        return before.contains(jobs[i]) ? before.at(jobs[i]) : ranks[i];
    });

    const GangOrder best = improve_order(
        gangs, {as_before, by_index}, {sorted_scores(estimates_->model().scores), round_}, random_);
    for (std::size_t place = 0; place < best.size(); ++place) {
        if (place > 0) {
            ranks[place] = std::max(ranks[place], std::nextafter(ranks[place - 1], never));
        }
        arranged_[jobs[best[place]]] = ranks[place];
    }
}

/// The jobs that have been matched to one tier are a batch of their own.
void Ranking::plan(const std::vector<JobId>& waiting, Time now) {
    std::map<std::optional<PoolId>, std::vector<JobId>> batches;
    for (const JobId id : waiting) {
        const JobProgress& job = job_states_->jobs[id];
        if (job.planned_turn || job.is_deferred) continue;
        batches[job.planned_slowdown > 0 ? std::optional(job.request.demand.pool) : std::nullopt]
            .push_back(id);
    }
    const std::size_t effort = std::min(most_planning, planning_per_new_job * changes_);
    for (const auto& [pool, jobs] : batches) {
        plan_in(pool, jobs, effort * jobs.size() / waiting.size(), now);
    }
}

void Ranking::plan_in(std::optional<PoolId> pool, const std::vector<JobId>& waiting,
                      std::size_t effort, Time now) {
    const auto batch_job = [&](JobId id) {
        const Seconds chain = chain_of(id, now);
        return BatchJob{job_states_->jobs[id].request.demand.slots,
                        chain - job_states_->jobs[id].chain_after, chain};
    };
    const Cluster& cluster = estimates_->model().cluster;
    const auto count_within = [&](const auto& slots) {
        std::size_t count = 0;
        for (const SlotId slot : slots) count += !pool || cluster.pools[*pool][slot] ? 1 : 0;
        return count;
    };
    JobBatch batch{.slots = count_within(cluster.slots.ids())};
    for (const JobId id : waiting) {
        const Seconds chain = batch.waiting.emplace_back(batch_job(id)).chain;
        // A tier's batch is planned at every change, and each plan builds on the last.
        if (pool) batch.earlier_urgencies.push_back(chain * notes_[id].urgency_per_chain);
    }
    // Jobs that share slots would count for more than there are.
    std::size_t held = 0;
    for (const JobId id : job_states_->holders) {
        BatchJob job = batch_job(id);
        job.ranks = count_within(job_states_->jobs[id].slots);
        held += job.ranks;
        if (job.ranks > 0 && held <= batch.slots) batch.running.push_back(job);
    }
    if (pool) effort = std::max(effort, least_planning_of_a_tier);
    const std::vector<double> urgencies = plan_batch(batch, effort, random_);
    for (std::size_t i = 0; i < waiting.size(); ++i) {
        if (batch.waiting[i].chain > 0) {
            notes_[waiting[i]].urgency_per_chain = urgencies[i] / batch.waiting[i].chain;
        }
    }
}

}  // namespace berth
