// The scheduler's state machine. Events and the time go in; actions come out. It reads no clock
// and starts nothing itself, so a live run, a simulation and the tests all drive the same one.
//
//   Waiting ──► Ready ──► Placed ──► Running ─────────────► Finished
//      │          ▲          ▲          └──► Stopping ─────────▲
//      │          │          └──── moved ───────┤              │
//      │          └──── retried or preempted ───┘              │
//      └──────────── a job it needs did not succeed ───────────┘
//
// A job is Placed from when the planner promises it slots until the ranks that had those slots, or
// the memory that it needs, are gone. On its way to Ready it may be Held for a time, and Limited by
// its sweep's `max_parallel`. One that is Ready is Parked, for the rest of the run, if the time or
// the slots that it needs are gone. A cancelled job finishes from anywhere.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "policies/scheduling/dependencies.hpp"
#include "policies/scheduling/events.hpp"
#include "policies/scheduling/planner.hpp"
#include "policies/scheduling/slot_health.hpp"
#include "policies/scheduling/sweep_limits.hpp"

namespace berth {

class Scheduler {
public:
    /// `model` has the scheduler's first estimates. The model's cluster must outlive the scheduler.
    explicit Scheduler(const SpeedModel& model, Policy policy = {});
    Scheduler(const Scheduler&) = delete;
    Scheduler& operator=(const Scheduler&) = delete;
    ~Scheduler() = default;

    /// Applies all the events, and only then decides, so that jobs which can start at the same
    /// moment are placed together. The actions are to be carried out in order.
    [[nodiscard]] std::vector<Action> step(Time now, std::vector<Event> events);

    /// Nothing runs, and nothing will until more is submitted.
    [[nodiscard]] bool is_idle() const {
        return gang_count_ == 0 && (held_.empty() || interrupted_);
    }

    /// Why queued jobs have not started, as of the last decision: at most `most` of them, the
    /// nearest to starting first. Jobs that wait for other jobs are left out, and so are all once
    /// the run is interrupted. The cost does not grow with the queue, and asking changes no
    /// decision.
    [[nodiscard]] std::vector<Wait> waits(std::size_t most);

    [[nodiscard]] const Policy& policy() const { return policy_; }
    [[nodiscard]] const DeviceKinds& devices() const { return estimates_.devices(); }

private:
    /// An attempt holds all its slots until its last rank is gone.
    struct Gang {
        Slots slots;
        std::vector<bool> alive;
        std::size_t alive_count = 0;
        Time started = 0;
    };
    struct Waiting {};
    struct Held {};
    struct Limited {};
    struct Ready {};
    struct Parked {};
    struct Placed {};
    struct Running {
        Gang gang;
    };
    struct Stopping {
        Gang gang;
        StopCause cause{};
        std::optional<RankExit> first_failure;
        Time killed_at = never;  ///< The end of the grace.
        bool cut_short = false;  ///< Some rank was still at work when it was told to stop.
    };
    struct Finished {};

    struct Job {
        std::variant<Waiting, Held, Limited, Ready, Parked, Placed, Running, Stopping, Finished>
            state;
        int attempts = 0;
        int failures = 0;
        int losses = 0;
        bool has_failed_to_save = false;
        bool has_had_neighbours = false;  ///< In this attempt.
        Seconds estimate = 0;  ///< Kept for the time limit, even if the order hides estimates.
        /// When the job's hold ends, it is too late to start it, or it must stop.
        Time alarm = never;
        Seconds attained_at_failure = 0;  ///< A timeout counts from here, through any preemptions.
        Seconds time_made_up =
            0;  ///< What the timeout has been put off by, for time lost to neighbours.
    };

    void on(Submitted& event);
    void on(const RankExited& event);
    void on(const Interrupted& event);
    void on(const StepTimes& event);
    void on(const Utilised& event);

    void on(const Cancelled& event);
    void on(const Revived& event);
    void on(const Stalled& event);
    void on(const SlotsLost& event);
    void on(const ServiceOpened& event);

    void set_alarm(JobId id, Time time);
    void ring(JobId id);
    void ring_for_running(JobId id, Time due);
    void take_news();
    [[nodiscard]] PoolId own_pool(PoolId given);
    [[nodiscard]] bool has_lost(JobId tenant, SlotId slot) const;
    [[nodiscard]] const Gang& gang_of(JobId id) const;
    [[nodiscard]] AttemptEnded close_attempt(JobId id);
    void note_failure(JobId id, const RankExit& exit);

    void release_or_hold(JobId id);
    void leave_queue(JobId id);
    void queue_or_limit(JobId id);
    void catch_up();
    void make_ready(JobId id, bool returns);
    [[nodiscard]] Time latest_start(JobId id) const;
    void park(JobId id, WaitReason reason);
    void revoke_slots(JobId id, bool is_complete);
    void retire(SlotId slot);
    [[nodiscard]] bool tries_again(JobId id, std::optional<StopCause> cause);
    void judge_slots(const AttemptEnded& ended, const Slots& slots);
    void wake_slots(Time by);
    void stop(JobId id, StopCause cause, Seconds longest_grace = never);
    void end_attempt(JobId id);
    void finish(JobId id, JobState state, std::optional<JobId> blocked_by = std::nullopt);

    void decide();
    void start_placed();
    void start(JobId id, std::string reason);

    [[nodiscard]] Slots slots_in_the_way(const JobProgress& placed) const;
    [[nodiscard]] std::vector<Wait> handovers() const;

    Policy policy_;
    const Cluster* given_cluster_;
    IdVector<PoolId, PoolId> own_pools_;
    JobStates job_states_;
    Estimates estimates_;
    Neighbours neighbours_;
    Planner planner_;
    IdVector<JobId, Job> jobs_;
    Dependencies dependencies_;
    SweepLimits sweep_limits_;
    SlotHealth health_;
    IdVector<SlotId, std::vector<JobId>> tenants_;  ///< The jobs whose attempts are on each slot.
    FreeRam
        untenanted_ram_;  ///< Unlike the planner's, it leaves out what stopping jobs still hold.
    std::size_t gang_count_ = 0;
    std::set<std::pair<Time, JobId>> held_;  ///< By the end of the hold.
    std::set<JobId> awaiting_service_;       ///< These too are Held.
    bool is_service_open_ = false;
    std::map<JobId, WaitReason> parked_;
    /// Grants to jobs that are Placed, or are stopping to move.
    std::vector<Decision::Grant> promises_;
    std::set<std::pair<Time, JobId>> alarms_;
    Time now_ = 0;
    Time decided_at_ = never;
    Time review_at_ = never;
    bool must_decide_ = false;
    bool interrupted_ = false;
    std::vector<Action> actions_;
};

}  // namespace berth
