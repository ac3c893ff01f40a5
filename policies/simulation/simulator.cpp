#include "policies/simulation/simulator.hpp"

#include <cmath>
#include <set>
#include <unordered_map>
#include <utility>

#include "policies/core/statistics.hpp"
#include "policies/scheduling/scheduler.hpp"

namespace berth {
namespace {

/// How often ranks report where there are no rounds, as a share of the median job's work.
constexpr double report_period_per_work = 0.25;

/// A job that ends on a round's boundary must not slip past it by a rounding error.
constexpr double slack = 1e-12;

Policy with_priced_restarts(Policy policy) {
    policy.restart_cost = policy.restart_cost.value_or(0);
    return policy;
}

/// What the simulated world knows of a job.
struct TrueJob {
    Time submit = 0;
    Seconds work = 0;
    Sensitivity sensitivity;
};

TrueJob true_job(const Simulation& simulation, const JobRequest& request, Time submit,
                 Seconds work) {
    const double penalty = simulation.policy.locality_penalty.value_or(
        request.locality_penalty.value_or(simulation.truth.interconnect.typical_penalty()));
    return {submit, work, {request.job_class, penalty}};
}

/// Gives the requests of the jobs that arrive, and is asked once for each job.
using RequestSource = std::function<std::vector<JobRequest>(JobRange)>;

class World {
public:
    World(const Simulation& simulation, std::vector<TrueJob> jobs, RequestSource requests_of)
        : setup_(simulation),
          jobs_(std::move(jobs)),
          requests_of_(std::move(requests_of)),
          scheduler_(simulation.estimates, with_priced_restarts(simulation.policy)),
          random_(simulation.policy.seed),
          outcomes_(jobs_.size()) {
        if (jobs_.empty()) return;
        std::vector<Seconds> works;
        works.reserve(jobs_.size());
        for (const TrueJob& job : jobs_) works.push_back(job.work);
        report_period_ =
            setup_.policy.round.value_or(std::max(1.0, report_period_per_work * median(works)));
    }

    std::vector<JobOutcome> run() {
        for (now_ = next_moment(); now_ != never; now_ = next_moment()) {
            report_step_times();
            while (!ends_.empty() && ends_.begin()->first <= now_) {
                leave(ends_.begin()->second, false);
            }
            submit_arrivals();
            // A job that is told to stop does so at once, which is an event at the same moment.
            do {
                wake_at_ = never;
                for (const Action& action : scheduler_.step(now_, std::exchange(events_, {}))) {
                    std::visit([this](const auto& what) { act(what); }, action);
                }
            } while (!events_.empty());
        }
        return std::move(outcomes_);
    }

private:
    struct Progress {
        Slots slots;
        Time started = 0;
        Time works_from = 0;
        Time end = never;
        double slowdown = 1;
        Seconds work_done = 0;
    };

    [[nodiscard]] Time noticed(Time time) const {
        const auto& round = setup_.policy.round;
        return round ? std::ceil(time / *round * (1 - slack)) * *round : time;
    }

    [[nodiscard]] Time next_moment() const {
        Time next = arrived_ < jobs_.size() ? noticed(jobs_[arrived_].submit) : never;
        if (scheduler_.is_idle()) return next;
        if (ends_.empty()) return std::min(next, noticed(wake_at_));
        const Time later = setup_.policy.round ? noticed(now_ + *setup_.policy.round) : now_;
        next = std::min({next, ends_.begin()->first, std::max(later, noticed(wake_at_))});
        return setup_.report_noise ? std::min(next, noticed(reported_at_ + report_period_)) : next;
    }

    void submit_arrivals() {
        const std::size_t first = arrived_;
        while (arrived_ < jobs_.size() && noticed(jobs_[arrived_].submit) <= now_) ++arrived_;
        if (arrived_ == first) return;
        Submitted submitted{requests_of_({first, arrived_})};
        for (JobRequest& request : submitted.jobs) request.timeout = never;
        events_.emplace_back(std::move(submitted));
    }

    void report_step_times() {
        if (!setup_.report_noise || now_ < noticed(reported_at_ + report_period_)) return;
        reported_at_ = now_;
        for (const auto& [end, id] : ends_) {
            const auto& scores = setup_.truth.scores[jobs_[index_of(id)].sensitivity.job_class].of;
            StepTimes step_times{id};
            for (const SlotId slot : progress_[id].slots) {
                step_times.compute_seconds.push_back(scores[slot] *
                                                     random_.log_normal(*setup_.report_noise));
            }
            events_.emplace_back(std::move(step_times));
        }
    }

    void leave(JobId id, bool was_stopped) {
        Progress& job = progress_[id];
        ends_.erase({job.end, id});
        job.work_done += std::max(0.0, now_ - job.works_from) / job.slowdown;
        outcomes_[index_of(id)].held += now_ - job.started;
        outcomes_[index_of(id)].slot_seconds +=
            (now_ - job.started) * static_cast<double>(job.slots.size());
        for (std::size_t rank = 0; rank < job.slots.size(); ++rank) {
            events_.emplace_back(RankExited{id, {rank, 0, now_, was_stopped}});
        }
    }

    void act(const StartAttempt& start) {
        const TrueJob& job = jobs_[index_of(start.job)];
        Progress& progress = progress_[start.job];
        progress.slots = start.slots;
        progress.started = now_;
        progress.works_from =
            now_ + (start.attempt > 0 ? setup_.policy.restart_cost.value_or(0) : 0);
        progress.slowdown = setup_.truth.slowdown(job.sensitivity, start.slots);
        progress.end = noticed(progress.works_from +
                               std::max(0.0, job.work - progress.work_done) * progress.slowdown);
        ends_.emplace(progress.end, start.job);

        JobOutcome& outcome = outcomes_[index_of(start.job)];
        outcome.start = std::min(outcome.start, now_);
        outcome.restarts = start.attempt;
        if (setup_.on_start) setup_.on_start(now_, start);
    }

    void act(const StopAttempt& stop) { leave(stop.job, true); }
    void act(const JobEnded& ended) {
        progress_.erase(ended.job);
        outcomes_[index_of(ended.job)].finish = now_;
        outcomes_[index_of(ended.job)].was_left = ended.state == JobState::interrupted;
    }
    void act(const JobWaits& waits) {
        outcomes_[index_of(waits.wait.job)].was_left = waits.wait.reason != WaitReason::held;
    }
    void act(const WakeAt& wake) { wake_at_ = wake.time; }
    void act(const auto& /*of no consequence here*/) {}

    const Simulation& setup_;
    std::vector<TrueJob> jobs_;
    RequestSource requests_of_;
    Scheduler scheduler_;
    Random random_;
    std::vector<JobOutcome> outcomes_;
    std::unordered_map<JobId, Progress>
        progress_;  ///< For the jobs that have started and not ended.
    std::set<std::pair<Time, JobId>> ends_;
    std::vector<Event> events_;
    std::size_t arrived_ = 0;
    Time now_ = 0;
    Time wake_at_ = never;
    Time reported_at_ = 0;
    Seconds report_period_ = never;
};

}  // namespace

std::vector<JobOutcome> simulate(const Simulation& simulation,
                                 const std::vector<SimulatedJob>& jobs) {
    std::vector<TrueJob> truths;
    truths.reserve(jobs.size());
    for (const auto& [request, submit, work, use] : jobs) {
        truths.push_back(true_job(simulation, request, submit, work));
    }
    const auto copy_requests = [&](JobRange arrivals) {
        std::vector<JobRequest> requests;
        requests.reserve(arrivals.size());
        for (const JobId id : arrivals) requests.push_back(jobs[index_of(id)].request);
        return requests;
    };
    return World(simulation, std::move(truths), copy_requests).run();
}

void simulate_batch(const Simulation& simulation, std::vector<JobRequest> requests,
                    const std::vector<Seconds>& works) {
    std::vector<TrueJob> truths;
    truths.reserve(requests.size());
    for (std::size_t i = 0; i < requests.size(); ++i) {
        truths.push_back(true_job(simulation, requests[i], 0, works[i]));
    }
    World(simulation, std::move(truths), [&](JobRange /*all*/) {
        return std::move(requests);
    }).run();
}

}  // namespace berth
