// The scheduler's state machine. Events and the time go in; actions come out. It reads no clock
// and starts nothing itself, so a live run, a dry run and the tests all drive the same one.
//
//   Waiting ──► Ready ──► Running ──────────────► Finished
//      │          ▲          └──► Stopping ──────────▲
//      │          └──── retry ───────┘               │
//      └──────────── a job it needs did not succeed ─┘
#pragma once

#include <set>
#include <variant>
#include <vector>

#include "policies/placement/speed_model.hpp"
#include "policies/scheduling/dependencies.hpp"
#include "policies/scheduling/events.hpp"
#include "policies/scheduling/ready_queue.hpp"

namespace berth {

class Scheduler {
public:
    /// The model must outlive the scheduler.
    explicit Scheduler(const SpeedModel& model);

    /// Applies all the events, and only then decides, so that jobs which can start at the same
    /// moment are placed together. The actions are to be carried out in order.
    [[nodiscard]] std::vector<Action> step(Time now, std::vector<Event> events);

    /// Nothing runs, and nothing will until more is submitted.
    [[nodiscard]] bool is_idle() const { return free_.count() == model_->cluster.slots.size(); }

private:
    /// An attempt holds all its slots until its last rank is gone.
    struct Gang {
        Slots slots;
        std::vector<bool> alive;
        std::size_t alive_count = 0;
    };
    struct Waiting {};
    struct Ready {};
    struct Running {
        Gang gang;
        Time deadline = never;
    };
    struct Stopping {
        Gang gang;
        StopCause cause{};
        std::optional<RankExit> first_failure;
        bool cut_short = false;  ///< Some rank was still at work when it was told to stop.
    };
    struct Finished {};

    struct Job {
        JobRequest request;
        std::variant<Waiting, Ready, Running, Stopping, Finished> state;
        int attempts = 0;
    };

    void on(Submitted& event);
    void on(const RankExited& event);
    void on(const Interrupted& event);

    void make_ready(JobId id);
    void stop(JobId id, StopCause cause, Seconds longest_grace = never);
    void end_attempt(JobId id);
    void finish(JobId id, JobState state, std::optional<JobId> blocked_by = std::nullopt);
    void count_as_later(const JobRequest& request, bool later);
    void stop_overdue(Time now);
    bool start_batch(Time now);

    const SpeedModel* model_;
    IdVector<JobId, Job> jobs_;
    Dependencies dependencies_;
    ReadyQueue queue_;
    FreeSlots free_;
    Batch batch_;
    std::set<std::pair<Time, JobId>> deadlines_;
    bool interrupted_ = false;
    std::vector<Action> actions_;
};

}  // namespace berth
