// Drives the scheduler in virtual time. The truth about speed is kept apart from what the scheduler
// believes, so a wrong profile, or none, can be simulated.
#pragma once

#include <functional>
#include <vector>

#include "policies/scheduling/events.hpp"
#include "policies/scheduling/policy.hpp"

namespace berth {

struct SimulatedJob {
    JobRequest request;
    Time submit = 0;
    Seconds work = 0;  ///< The job's run time at a slowdown of 1.
    /// The share of a slot's time for which the job keeps it busy when it is alone, and the GPU's
    /// memory that it then holds. If `busy` is 0, it is unknown, and no use is reported.
    Utilisation use;
};

struct Simulation {
    const SpeedModel& truth;
    const SpeedModel& estimates;

    /// With a `round`, arrivals and finishes are noticed only at its multiples. A job that starts
    /// again loses the `restart_cost`.
    Policy policy;

    /// If set, ranks report their compute times, each off by a factor with this deviation.
    std::optional<double> report_noise;

    std::function<void(Time, const StartAttempt&)> on_start;

    /// The true speeds of jobs that share, by the truth's kinds of device, and then a slot holds
    /// two at most. Without it, neighbours take turns: they slow down once their uses add up to
    /// over 1.
    const PairTable* pairs = nullptr;

    /// However short the jobs are, their first reports take this long, as a live run's samples do.
    Seconds least_report_window = 0;
};

struct JobOutcome {
    Time start = never;
    Time finish = never;
    Seconds held = 0;          ///< The time for which the job held slots.
    Seconds slot_seconds = 0;  ///< The same for all its slots, each divided among its tenants.
    int restarts = 0;
    bool was_left = false;  ///< The job was unfinished at the policy's time limit.
};

/// The jobs must be in order of submission, and each must fit the cluster. All succeed, and
/// none is timed out.
[[nodiscard]] std::vector<JobOutcome> simulate(const Simulation& simulation,
                                               const std::vector<SimulatedJob>& jobs);

/// Simulates jobs that are all submitted at time 0, where `works` has each job's run time at a
/// slowdown of 1. The requests are moved into the scheduler, so no second copy of them is held.
void simulate_batch(const Simulation& simulation, std::vector<JobRequest> requests,
                    const std::vector<Seconds>& works);

}  // namespace berth
