// How far each job has got, which is what the queue's order and the placer's weights go by.
#pragma once

#include <algorithm>
#include <optional>
#include <set>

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

    void set_slowdown(Time now, double new_slowdown) {
        work = work_at(now);
        works_from = std::max(works_from, now);
        slowdown = new_slowdown;
    }

    void pause(Time now) {
        work = work_at(now);
        attained = attained_at(now);
        started = works_from = never;
    }
};

struct JobStates {
    IdVector<JobId, JobProgress> jobs;
    std::set<JobId> holders;        ///< The jobs that have slots.
    std::set<JobId> checkpointers;  ///< The holders that run, and can be preempted or moved.
};

}  // namespace berth
