// The jobs that wait only for slots.
//
// An order that favours small jobs could starve a large one while new ones keep coming. So a job
// that has waited many times its own length, and been overtaken by a job that came later, is
// overdue: it goes first, has slots reserved for it, and is not preempted for that length of time.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "policies/scheduling/ranking.hpp"

namespace berth {

class ReadyQueue {
public:
    /// The waiting jobs by their demand. When one job does not fit, no other in its lane does, so a
    /// decision never walks the whole queue.
    using Lanes = std::map<Demand, std::set<QueueKey>>;

    /// Both arguments must outlive the queue.
    ReadyQueue(JobStates& job_states, Ranking& ranking)
        : job_states_(&job_states), ranking_(&ranking) {}

    [[nodiscard]] std::size_t size() const { return entries_.size(); }
    [[nodiscard]] const Lanes& lanes() const { return lanes_; }

    /// Nothing if the job does not wait here.
    [[nodiscard]] std::optional<QueueKey> key_of(JobId id) const;

    void push(JobId id, Time now);

    /// The job has been given slots.
    void serve(JobId id, Time now);

    void erase(JobId id);

    /// Brings the keys up to date, if that is due.
    void refresh(Time now);

    /// Calls `change` with the waiting jobs, whose demands it may alter, and gives them new keys.
    void revise(Time now, const std::function<void(const std::vector<JobId>&)>& change);

    /// The job now asks for the slots of another pool, on which it has that slowdown.
    void redirect(JobId id, PoolId pool, double slowdown, Time now);

    /// Moves overdue jobs to the front. They may hold half of `slot_count` between them, but a
    /// single one may hold any number.
    void favour_overdue(Time now, std::size_t slot_count);

    /// Whether `favour_overdue` would have anything to do at that time.
    [[nodiscard]] bool would_favour(Time now, std::size_t slot_count) const {
        return may_favour_next(now, favoured_slots(now), slot_count);
    }

private:
    struct Entry {
        QueueKey key;
        Time due = never;
    };

    void insert(JobId id, Time now);
    [[nodiscard]] std::size_t favoured_slots(Time now) const;
    [[nodiscard]] bool may_favour_next(Time now, std::size_t held, std::size_t slot_count) const;

    JobStates* job_states_;
    Ranking* ranking_;
    std::map<JobId, Entry> entries_;
    Lanes lanes_;
    std::set<std::pair<Time, JobId>> by_due_;
    std::vector<JobId> favoured_;
    Time latest_arrival_served_ = -never;
};

}  // namespace berth
