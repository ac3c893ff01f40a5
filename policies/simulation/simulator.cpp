#include "policies/simulation/simulator.hpp"

#include <cmath>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "policies/core/statistics.hpp"
#include "policies/scheduling/scheduler.hpp"
#include "policies/simulation/true_speeds.hpp"

namespace berth {
namespace {

/// How often ranks report where there are no rounds, as a share of the median job's work.
constexpr double report_period_per_work = 0.25;

/// A job that ends on a round's boundary must not slip past it by a rounding error.
constexpr double slack = 1e-12;

/// After a job's start or a change of its neighbours, it also reports a few windows of steps. They
/// are this long, or this share of the median job's work if that is shorter.
constexpr int early_windows = 2;
constexpr Seconds longest_window = 30;
constexpr double window_per_work = 0.025;

Policy policy_of(const Simulation& simulation) {
    Policy policy = simulation.policy;
    policy.restart_cost = policy.restart_cost.value_or(0);
    if (simulation.pairs != nullptr) policy.most_sharers = 2;
    return policy;
}

/// What the simulated world knows of a job.
struct TrueJob {
    Time submit = 0;
    Seconds work = 0;
    Sensitivity sensitivity;
    Utilisation use;
    bool checkpoints = false;
    bool shares = false;
};

TrueJob true_job(const Simulation& simulation, const JobRequest& request, Time submit, Seconds work,
                 const Utilisation& use = {}) {
    const double penalty = simulation.policy.locality_penalty.value_or(
        request.locality_penalty.value_or(simulation.truth.interconnect.typical_penalty()));
    return {submit,
            work,
            {request.job_class, penalty},
            use,
            request.checkpoints,
            request.demand.shares};
}

/// Gives the requests of the jobs that arrive, and is asked once for each job.
using RequestSource = std::function<std::vector<JobRequest>(JobRange)>;

class World {
public:
    World(const Simulation& simulation, std::vector<TrueJob> jobs, RequestSource requests_of)
        : setup_(simulation),
          jobs_(std::move(jobs)),
          requests_of_(std::move(requests_of)),
          scheduler_(simulation.estimates, policy_of(simulation)),
          random_(simulation.policy.seed),
          outcomes_(jobs_.size()) {
        if (jobs_.empty()) return;
        std::vector<Seconds> works;
        works.reserve(jobs_.size());
        for (const TrueJob& job : jobs_) works.push_back(job.work);
        report_period_ =
            setup_.policy.round.value_or(std::max(1.0, report_period_per_work * median(works)));
        window_ = std::max(setup_.least_report_window,
                           std::min(longest_window, window_per_work * median(works)));
    }

    std::vector<JobOutcome> run() {
        for (now_ = next_moment(); now_ != never; now_ = next_moment()) {
            send_reports();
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
        double slowdown = 1;  ///< With its slots to itself.
        double speed = 1;     ///< Beside its neighbours. At 0, it is about to run out of memory.
        Seconds work_done = 0;

        /// For a job whose slots may have other tenants.
        std::optional<TrueTenant> tenancy;
        double fraction = 1;
        double slots_held = 0;  ///< Its part of its slots, since `held_from`.
        Time held_from = 0;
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
        if (!early_reports_.empty()) next = std::min(next, early_reports_.begin()->first);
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

    void send_reports() {
        if (!setup_.report_noise) return;
        std::set<JobId> early;
        for (; !early_reports_.empty() && early_reports_.begin()->first <= now_;
             early_reports_.erase(early_reports_.begin())) {
            early.insert(early_reports_.begin()->second);
        }
        if (now_ >= noticed(reported_at_ + report_period_)) {
            reported_at_ = now_;
            for (const auto& [end, id] : ends_) report(id, *setup_.report_noise);
            return;
        }
        for (const JobId id : early) {
            const auto job = progress_.find(id);
            if (job != progress_.end() && job->second.end != never) {
                report(id, *setup_.report_noise);
            }
        }
    }

    void report(JobId id, double noise) {
        const Progress& job = progress_[id];
        if (job.speed == 0) return;
        const auto& scores = setup_.truth.scores[jobs_[index_of(id)].sensitivity.job_class].of;
        StepTimes step_times{id};
        for (const SlotId slot : job.slots) {
            step_times.compute_seconds.push_back(scores[slot] / job.speed *
                                                 random_.log_normal(noise));
        }
        events_.emplace_back(std::move(step_times));
        if (!job.tenancy || job.tenancy->use.busy == 0) return;
        Utilisation all;
        for (const JobId tenant : tenants_[job.slots.front()]) {
            all.busy = std::min(1.0, all.busy + jobs_[index_of(tenant)].use.busy);
            all.memory_bytes += jobs_[index_of(tenant)].use.memory_bytes;
        }
        events_.emplace_back(Utilised{id, all});
    }

    /// Books the job's work and its part of its slots up to now.
    void catch_up(JobId id) {
        Progress& job = progress_[id];
        ends_.erase({job.end, id});
        job.work_done += std::max(0.0, now_ - job.works_from) * job.speed / job.slowdown;
        job.works_from = std::max(job.works_from, now_);
        outcomes_[index_of(id)].slot_seconds +=
            (now_ - std::exchange(job.held_from, now_)) * job.slots_held;
    }

    /// The job has started, or its neighbours have changed.
    void set_pace(JobId id) {
        catch_up(id);
        Progress& job = progress_[id];
        job.speed = 1;
        job.slots_held = job.tenancy ? 0 : static_cast<double>(job.slots.size());
        for (const SlotId slot : job.tenancy ? job.slots : Slots{}) {
            std::vector<TrueTenant> all;
            double asked = 0;
            for (const JobId tenant : tenants_[slot]) {
                all.push_back(progress_[tenant].tenancy.value_or(TrueTenant{}));
                asked += progress_[tenant].fraction;
            }
            const auto place = static_cast<std::size_t>(std::ranges::find(tenants_[slot], id) -
                                                        tenants_[slot].begin());
            const std::vector<double> speeds =
                true_speeds(all, setup_.truth.cluster.slots[slot], devices_.of(slot), setup_.pairs);
            job.speed = std::min(job.speed, speeds[place]);
            job.slots_held += job.fraction / asked;
        }
        const Seconds left = std::max(0.0, jobs_[index_of(id)].work - job.work_done);
        job.end =
            noticed(job.works_from + (job.speed > 0 ? left * job.slowdown / job.speed : window_));
        ends_.emplace(job.end, id);
        if (!setup_.report_noise || setup_.policy.round) return;
        for (int windows = 1; windows <= early_windows; ++windows) {
            early_reports_.emplace(job.works_from + windows * window_, id);
        }
    }

    void set_paces_on(const Slots& slots) {
        for (const SlotId slot : slots) {
            for (const JobId tenant : tenants_[slot]) set_pace(tenant);
        }
    }

    void leave(JobId id, bool was_stopped) {
        catch_up(id);
        Progress& job = progress_[id];
        job.end = never;
        job.slots_held = 0;
        outcomes_[index_of(id)].held += now_ - job.started;
        const bool has_failed = job.speed == 0 && !was_stopped;
        for (std::size_t rank = 0; rank < job.slots.size(); ++rank) {
            events_.emplace_back(
                RankExited{id, {rank, has_failed ? 1 : 0, now_, was_stopped, false, has_failed}});
        }
        if (!job.tenancy) return;
        for (const SlotId slot : job.slots) std::erase(tenants_[slot], id);
        set_paces_on(job.slots);
    }

    void act(const StartAttempt& start) {
        const TrueJob& job = jobs_[index_of(start.job)];
        Progress& progress = progress_[start.job];
        const bool resumes = start.attempt > 0 && job.checkpoints;
        progress = {.slots = start.slots,
                    .started = now_,
                    .works_from = now_ + (resumes ? setup_.policy.restart_cost.value_or(0) : 0),
                    .slowdown = setup_.truth.slowdown(job.sensitivity, start.slots),
                    .work_done = resumes ? progress.work_done : 0,
                    .fraction = start.fraction};
        if (job.shares || start.fraction < 1) {
            progress.tenancy = {job.sensitivity.job_class, job.use, job.shares};
            for (const SlotId slot : start.slots) tenants_[slot].push_back(start.job);
            set_paces_on(start.slots);
        } else {
            set_pace(start.job);
        }

        JobOutcome& outcome = outcomes_[index_of(start.job)];
        outcome.start = std::min(outcome.start, now_);
        outcome.restarts = start.attempt;
        if (setup_.on_start) setup_.on_start(now_, start);
    }

    void act(const StopAttempt& stop) {
        if (progress_[stop.job].end != never) leave(stop.job, true);
    }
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
    DeviceKinds devices_{setup_.truth.cluster, setup_.truth.scores};
    std::map<SlotId, std::vector<JobId>> tenants_;  ///< Of the slots that may have several.
    std::set<std::pair<Time, JobId>> early_reports_;
    std::vector<Event> events_;
    std::size_t arrived_ = 0;
    Time now_ = 0;
    Time wake_at_ = never;
    Time reported_at_ = 0;
    Seconds report_period_ = never;
    Seconds window_ = longest_window;
};

}  // namespace

std::vector<JobOutcome> simulate(const Simulation& simulation,
                                 const std::vector<SimulatedJob>& jobs) {
    std::vector<TrueJob> truths;
    truths.reserve(jobs.size());
    for (const auto& [request, submit, work, use] : jobs) {
        truths.push_back(true_job(simulation, request, submit, work, use));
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
