// Gives each job, waiting or running, its place in the queue's order.
#pragma once

#include <map>
#include <tuple>

#include "policies/ordering/size_model.hpp"
#include "policies/scheduling/estimates.hpp"
#include "policies/scheduling/job_states.hpp"
#include "policies/scheduling/policy.hpp"

namespace berth {

/// A job's place in the queue. The least key goes first.
struct QueueKey {
    int priority = 0;
    bool is_overdue = false;
    double rank = 0;
    JobId job{};

    bool operator<(const QueueKey& other) const {
        return std::tie(other.priority, other.is_overdue, rank, job) <
               std::tie(priority, is_overdue, other.rank, other.job);
    }
};

class Ranking {
public:
    /// All three arguments must outlive the ranking.
    Ranking(const Policy& policy, const JobStates& job_states, const Estimates& estimates);

    [[nodiscard]] QueueKey key(JobId id, Time now);

    /// The key that the job would have if it waited. Under an order that does not preempt, `key`
    /// instead puts a running job ahead of all that wait.
    [[nodiscard]] QueueKey key_if_waiting(JobId id, Time now);

    /// Whether running can make a job's place worse, so that time alone may call for a change.
    [[nodiscard]] bool worsens_with_age() const {
        return learns_sizes_ || order_->worsens_with_age;
    }

    void note_submitted(JobId id);

    /// The job is going to run, unlike one that was over before it was submitted.
    void note_pending(JobId id);

    void note_end(JobId id, bool is_complete);
    void note_ready() { ++changes_; }

    /// A refresh takes in what has been learnt of sizes, and plans new jobs into the batch, after
    /// which the waiting jobs need new keys. That is a walk over all jobs, so the more jobs there
    /// are, the more changes a refresh waits for.
    [[nodiscard]] bool is_refresh_due(std::size_t waiting_count);
    void refresh(const std::vector<JobId>& waiting, Time now);

    /// The job's own length, as far as that is known, against which its wait is measured.
    [[nodiscard]] Seconds scale_of(JobId id, Time now);

    /// The job's expected run time from now, if it has an estimate: on the slots that are planned
    /// for it, or else on typical ones.
    [[nodiscard]] std::optional<Seconds> time_left(JobId id, Time now) const;

    /// Calls `ask`, and forgets the sizes that were worked out for it. Otherwise a question would
    /// fix those sizes earlier than a decision does, and so change that decision.
    auto without_trace(const auto& ask) {
        const std::size_t mark = sizes_.forecast_count();
        auto answer = ask();
        sizes_.forget_forecasts_from(mark);
        return answer;
    }

private:
    class JobView;
    struct Notes {
        Seconds work_noted = 0;
        double urgency_per_chain = 1;
    };

    [[nodiscard]] double rank(JobId id, Time now);
    [[nodiscard]] double stretch_of(const JobProgress& job) const;
    [[nodiscard]] Seconds chain_of(JobId id, Time now) const;
    void note_progress(JobId id, Time now);
    [[nodiscard]] Seconds index_time(JobId id, Time now);
    void arrange_gangs(std::vector<JobId> jobs, Time now);
    void plan(const std::vector<JobId>& waiting, Time now);
    void plan_in(std::optional<PoolId> pool, const std::vector<JobId>& waiting, std::size_t effort,
                 Time now);

    const OrderRule* order_;
    std::optional<Seconds> round_;
    const JobStates* job_states_;
    const Estimates* estimates_;
    std::size_t widest_node_ = 0;
    SizeModel sizes_;
    bool learns_sizes_;
    IdVector<JobId, Notes> notes_;
    /// Ranks that replace the order's own until the next refresh.
    std::map<JobId, double> arranged_;
    Seconds estimates_sum_ = 0;
    double estimates_count_ = 0;
    std::size_t changes_ = 0;
    Random random_;
};

}  // namespace berth
