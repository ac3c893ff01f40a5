// How far each job has got, which is what the queue's order and the placer's weights go by.
#pragma once

#include <algorithm>
#include <optional>
#include <set>

#include "policies/ordering/size_model.hpp"
#include "policies/scheduling/job.hpp"

namespace berth {

struct JobProgress {
    JobRequest request;
    Time submitted = 0;
    Time waiting_since = 0;
    /// An overdue job goes first until then; `never` while it still waits.
    Time favoured_until = -never;
    Seconds chain_after = 0;  ///< The estimates of the longest line of jobs that wait for it.

    Slots slots;           ///< The slots promised to the job. Other jobs may still be leaving them.
    Time started = never;  ///< The attempt's start, while it runs and has not been told to stop.
    double slowdown = 1;   ///< The job's expected slowdown on its slots.
    double slowdown_at_start = 1;
    Seconds attained = 0;  ///< The time that the job ran before `started`.
    Seconds work = 0;      ///< The work done up to `works_from`, as time at a slowdown of 1.
    Time works_from = never;

    // The rest of `slowdown`, beside its slots' scores and links.
    double factor = 1;  ///< What its kind is believed to take on its devices, over the scores.
    double pace = 1;    ///< Its speed beside its neighbours, over its speed alone.
    Seconds work_before = 0;  ///< The work of earlier attempts, which `factor` says nothing of.
    Seconds time_lost = 0;    ///< To neighbours, in this attempt and up to `works_from`.

    /// A plan may narrow the demand's pool to some of the slots that the job asked for.
    PoolId asked_pool{};
    float planned_slowdown = 0;  ///< On those slots; 0 if there is no plan for the job.
    std::optional<std::uint32_t> planned_turn;
    bool is_deferred = false;  ///< The queue is too long to plan it all, and it is left for later.

    std::uint8_t partings = 0;
    bool is_leaving = false;    ///< The job has been told to stop, and still has its slots.
    bool is_returning = false;  ///< A plan told it to, and has another place for it.

    [[nodiscard]] Demand asked() const { return request.demand.in(asked_pool); }
    [[nodiscard]] bool is_movable_by_plan() const {
        return request.checkpoints && !request.is_standing && request.demand.slots == 1 &&
               !request.demand.is_fractional();
    }
    [[nodiscard]] SizeGroup size_group() const { return {request.kind, request.demand.slots}; }
    [[nodiscard]] Bytes ram_per_slot() const { return request.demand.ram_per_slot; }
    [[nodiscard]] bool is_running() const { return started != never; }
    [[nodiscard]] Seconds attained_at(Time now) const {
        return attained + std::max(0.0, now - started);
    }
    [[nodiscard]] Seconds work_at(Time now) const {
        return work + std::max(0.0, now - works_from) / slowdown;
    }

    /// The job's time left at a slowdown of 1. A job that has outrun its estimate is taken to have
    /// a tenth more to go.
    [[nodiscard]] std::optional<Seconds> work_left(Time now) const {
        if (!request.estimate) return std::nullopt;
        const Seconds left = *request.estimate - work_at(now);
        return left >= 0 ? left : work_at(now) / 10;
    }

    [[nodiscard]] Seconds time_lost_at(Time now) const {
        return time_lost + std::max(0.0, now - works_from) * (1 - pace);
    }

    void set_slowdown(Time now, double new_slowdown) {
        time_lost = time_lost_at(now);
        work = work_at(now);
        works_from = std::max(works_from, now);
        slowdown = new_slowdown;
    }

    void set_pace(Time now, double new_pace) {
        set_slowdown(now, slowdown * pace / new_pace);
        pace = new_pace;
    }

    /// The job has had this pace, and not the one that was believed, since that time.
    void correct_pace(Time now, double true_pace, Time since) {
        const Seconds lost = std::max(0.0, now - std::max(since, started)) * (pace - true_pace);
        set_pace(now, true_pace);
        time_lost = std::max(0.0, time_lost + lost);
        work = std::max(work_before, work - lost / (slowdown * pace));
    }

    /// The factor was wrong from the attempt's start, and so was the work that it implied.
    void correct_factor(Time now, double new_factor) {
        if (new_factor == factor) return;
        set_slowdown(now, slowdown * new_factor / factor);
        work = work_before + (work - work_before) * factor / new_factor;
        slowdown_at_start *= new_factor / factor;
        factor = new_factor;
    }

    void forget_plan() {
        request.demand.pool = asked_pool;
        planned_slowdown = 0;
        planned_turn.reset();
        is_deferred = false;
    }

    void pause(Time now) {
        time_lost = time_lost_at(now);
        work = work_at(now);
        attained = attained_at(now);
        started = works_from = never;
    }
};

struct JobStates {
    IdVector<JobId, JobProgress> jobs;
    std::set<JobId> holders;        ///< The jobs that have slots.
    std::set<JobId> checkpointers;  ///< The holders that run, and can be preempted or moved.
    bool has_estimates = false;
};

}  // namespace berth
