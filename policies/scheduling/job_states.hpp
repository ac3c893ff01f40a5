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
    Time favoured_until = -never;  ///< `never` while it is overdue and still waits.
    Seconds chain_after = 0;       ///< The estimates of the longest line of jobs that wait for it.

    Slots slots;           ///< That are promised to it. Others may still be leaving them.
    Time started = never;  ///< Of the attempt, while that runs and has not been told to stop.
    double slowdown = 1;   ///< As it is believed to be on those slots.
    double slowdown_at_start = 1;
    Seconds attained = 0;  ///< The time it ran before `started`.
    Seconds work = 0;      ///< The same at a slowdown of 1, up to `works_from`.
    Time works_from = never;

    [[nodiscard]] bool is_running() const { return started != never; }
    [[nodiscard]] Seconds attained_at(Time now) const {
        return attained + std::max(0.0, now - started);
    }
    [[nodiscard]] Seconds work_at(Time now) const {
        return work + std::max(0.0, now - works_from) / slowdown;
    }

    /// At a slowdown of 1. A job that has outrun its estimate is taken to have a tenth more to go.
    [[nodiscard]] std::optional<Seconds> work_left(Time now) const {
        if (!request.estimate) return std::nullopt;
        const Seconds left = *request.estimate - work_at(now);
        return left >= 0 ? left : work_at(now) / 10;
    }

    void set_pace(Time now, double new_slowdown) {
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
    std::set<JobId> checkpointers;  ///< Those of them that run, and can be preempted or moved.
};

}  // namespace berth
