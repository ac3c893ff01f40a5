#include "policies/scheduling/scheduler.hpp"

#include <algorithm>
#include <cassert>
#include <deque>
#include <utility>

namespace berth {
namespace {

/// A job that has slowed by more than this since it was placed keeps asking for better slots, since
/// the longer it turns out to be, the more a move is worth.
constexpr double notable_slowdown = 1.2;

}  // namespace

Scheduler::Scheduler(const SpeedModel& model, Policy policy)
    : policy_(std::move(policy)),
      beliefs_(model, policy_),
      planner_(policy_, roster_, beliefs_),
      is_occupied_(model.cluster.slots.size(), false) {}

std::vector<Action> Scheduler::step(Time now, std::vector<Event> events) {
    now_ = now;
    beliefs_.fade(now, actions_);
    for (Event& event : events) std::visit([this](auto& happened) { on(happened); }, event);
    stop_overdue();
    if (!interrupted_ && (must_decide_ || now >= review_at_)) decide();
    start_placed();
    const Time wake_at = std::min(interrupted_ ? never : review_at_,
                                  deadlines_.empty() ? never : deadlines_.begin()->first);
    if (wake_at != never) actions_.emplace_back(WakeAt{wake_at});
    return std::exchange(actions_, {});
}

void Scheduler::on(Submitted& event) {
    const JobRange added{jobs_.size(), jobs_.size() + event.jobs.size()};
    dependencies_.grow(added.last);
    if (policy_.order == QueueOrder::gittins) {
        for (JobRequest& request : event.jobs) request.estimate.reset();
    }
    const std::vector<Seconds> chains = chains_after(event.jobs, added.first);
    for (std::size_t i = 0; i < event.jobs.size(); ++i) {
        jobs_.add({});
        planner_.note_submitted(roster_.jobs.add(
            {.request = std::move(event.jobs[i]), .submitted = now_, .chain_after = chains[i]}));
    }
    for (const JobId id : added) {
        const auto [ready, blocked_by] = dependencies_.add(id, roster_.jobs[id].request.after);
        if (blocked_by) finish(id, JobState::skipped, blocked_by);
        if (ready) make_ready(id, false);
    }
    must_decide_ = true;
}

void Scheduler::on(const RankExited& event) {
    auto& state = jobs_[event.job].state;
    const RankExit& exit = event.exit;
    const bool failed = exit.code != 0 && !exit.was_stopped;

    auto* running = std::get_if<Running>(&state);
    Gang& gang = running != nullptr ? running->gang : std::get<Stopping>(state).gang;
    assert(gang.alive[exit.rank]);
    gang.alive[exit.rank] = false;
    const bool was_last = --gang.alive_count == 0;
    roster_.checkpointers.erase(event.job);  // a job that is finishing has nothing to restart from

    if (running != nullptr && failed) stop(event.job, StopCause::rank_failed);
    if (auto* stopping = std::get_if<Stopping>(&state)) {
        stopping->cut_short |= exit.was_stopped || failed;
        // News of an echo can arrive before news of its cause, so the earliest exit is blamed.
        auto& first = stopping->first_failure;
        if (failed && stopping->cause == StopCause::rank_failed &&
            (!first || exit.time < first->time)) {
            first = exit;
        }
    }
    if (was_last) end_attempt(event.job);
}

void Scheduler::on(const Interrupted& event) {
    interrupted_ = true;
    for (const JobId id : jobs_.ids()) {
        const auto& state = jobs_[id].state;
        if (std::holds_alternative<Running>(state) || std::holds_alternative<Stopping>(state)) {
            stop(id, StopCause::interrupted, event.longest_grace);
        }
    }
}

void Scheduler::on(const Paced& event) {
    JobProgress& job = roster_.jobs[event.job];
    if (!job.is_running()) return;
    const std::size_t told = actions_.size();
    beliefs_.observe(now_, job, event, actions_);
    job.set_pace(now_, beliefs_.model().slowdown(beliefs_.nature_of(job.request), job.slots));
    const bool has_slowed = job.slowdown > notable_slowdown * job.slowdown_at_start;
    if (!job.request.checkpoints || (actions_.size() == told && !has_slowed)) return;
    planner_.unsettle(event.job);
    must_decide_ = true;
}

void Scheduler::on(const Utilised& event) {
    if (const JobProgress& job = roster_.jobs[event.job]; job.is_running()) {
        beliefs_.observe(job, event, actions_);
    }
}

void Scheduler::make_ready(JobId id, bool returns) {
    jobs_[id].state = Ready{};
    planner_.enqueue(id, now_, returns);
}

/// A job that is already stopping keeps its first cause.
void Scheduler::stop(JobId id, StopCause cause, Seconds longest_grace) {
    Job& job = jobs_[id];
    if (auto* running = std::get_if<Running>(&job.state)) {
        deadlines_.erase({running->deadline, id});
        job.state = Stopping{.gang = std::move(running->gang), .cause = cause};
        roster_.jobs[id].pause(now_);
        roster_.checkpointers.erase(id);
    }
    const auto& stopping = std::get<Stopping>(job.state);
    StopAttempt action{
        id, {}, std::min(roster_.jobs[id].request.grace, longest_grace), stopping.cause};
    for (std::size_t rank = 0; rank < stopping.gang.slots.size(); ++rank) {
        if (stopping.gang.alive[rank]) action.slots.push_back(stopping.gang.slots[rank]);
    }
    if (!action.slots.empty()) actions_.emplace_back(std::move(action));
}

void Scheduler::end_attempt(JobId id) {
    Job& job = jobs_[id];
    JobProgress& progress = roster_.jobs[id];
    AttemptEnded ended{.job = id};
    const auto* running = std::get_if<Running>(&job.state);
    const auto* stopping = std::get_if<Stopping>(&job.state);
    if (running != nullptr) deadlines_.erase({running->deadline, id});
    // A stop that arrived after every rank had finished its work takes nothing from the job.
    if (stopping != nullptr && stopping->cut_short) {
        ended = {id, stopping->cause, stopping->first_failure};
    }
    for (const SlotId slot : (running != nullptr ? running->gang : stopping->gang).slots) {
        is_occupied_[slot] = false;
    }
    --gang_count_;
    progress.pause(now_);

    const bool failed =
        ended.cause == StopCause::rank_failed || ended.cause == StopCause::timed_out;
    const bool was_displaced =
        ended.cause == StopCause::preempted || ended.cause == StopCause::moved;
    ended.will_retry = was_displaced || (failed && job.failures++ < progress.request.retries);
    actions_.emplace_back(ended);
    if (!was_displaced) beliefs_.forget(id);
    if (ended.cause == StopCause::moved) {
        job.state = Placed{};
        return;
    }
    // The decision that preempted a job has already given it its turn.
    must_decide_ = must_decide_ || !was_displaced || now_ != decided_at_;
    std::erase_if(promises_, [&](const Decision::Grant& promise) { return promise.job == id; });
    planner_.release(id, !ended.cause);
    if (failed) job.attained_at_failure = progress.attained;
    if (failed && !progress.request.checkpoints) progress.work = 0;

    if (ended.will_retry) {
        make_ready(id, true);
    } else if (failed) {
        finish(id, JobState::failed);
    } else {
        finish(id, ended.cause ? JobState::interrupted : JobState::succeeded);
    }
}

void Scheduler::finish(JobId id, JobState state, std::optional<JobId> blocked_by) {
    // A list and not recursion: one failure may skip a chain of any length.
    for (std::deque<JobEnded> endings{{id, state, blocked_by}}; !endings.empty();
         endings.pop_front()) {
        const JobEnded ended = endings.front();
        Job& job = jobs_[ended.job];
        if (std::holds_alternative<Finished>(job.state)) continue;
        if (std::holds_alternative<Waiting>(job.state)) planner_.note_skipped(ended.job);
        job.state = Finished{};
        actions_.emplace_back(ended);

        if (ended.state == JobState::succeeded) {
            for (const JobId waiter : dependencies_.on_success(ended.job)) {
                make_ready(waiter, false);
            }
        } else if (ended.state != JobState::interrupted) {
            for (const JobId waiter : dependencies_.on_failure(ended.job)) {
                endings.push_back({waiter, JobState::skipped, ended.job});
            }
        }
    }
}

void Scheduler::stop_overdue() {
    while (!deadlines_.empty() && deadlines_.begin()->first <= now_) {
        stop(deadlines_.begin()->second, StopCause::timed_out);
    }
}

void Scheduler::decide() {
    must_decide_ = false;
    decided_at_ = now_;
    review_at_ = never;
    // Placing a batch can leave room of a shape that admission did not see, so it looks again.
    for (bool look_again = true; look_again;) {
        Decision decision = planner_.decide(now_);
        review_at_ = std::min(review_at_, decision.review_at);
        look_again =
            !decision.granted.empty() && decision.preempted.empty() && planner_.waits_for_a_shape();
        for (const JobId id : decision.preempted) stop(id, StopCause::preempted);
        for (Decision::Grant& grant : decision.granted) {
            if (std::holds_alternative<Running>(jobs_[grant.job].state)) {
                stop(grant.job, StopCause::moved);
            } else {
                jobs_[grant.job].state = Placed{};
            }
            promises_.push_back(std::move(grant));
        }
    }
}

void Scheduler::start_placed() {
    if (interrupted_) return;
    for (Decision::Grant& promise : std::exchange(promises_, {})) {
        const bool must_wait = !std::holds_alternative<Placed>(jobs_[promise.job].state) ||
                               std::ranges::any_of(roster_.jobs[promise.job].slots,
                                                   [&](SlotId slot) { return is_occupied_[slot]; });
        if (must_wait) {
            promises_.push_back(std::move(promise));
        } else {
            start(promise.job, std::move(promise.reason));
        }
    }
}

void Scheduler::start(JobId id, std::string reason) {
    Job& job = jobs_[id];
    JobProgress& progress = roster_.jobs[id];
    const JobRequest& request = progress.request;
    const Slots& slots = progress.slots;
    const Nature nature = beliefs_.nature_of(request);
    progress.started = now_;
    progress.works_from =
        now_ + (job.attempts > 0 && request.checkpoints ? beliefs_.restart_cost_of(request) : 0);
    progress.slowdown = progress.slowdown_at_start = beliefs_.model().slowdown(nature, slots);
    if (request.checkpoints) roster_.checkpointers.insert(id);

    const Time deadline =
        now_ + request.timeout -
        std::min(progress.attained - job.attained_at_failure, 0.999 * request.timeout);
    if (deadline != never) deadlines_.emplace(deadline, id);
    for (const SlotId slot : slots) is_occupied_[slot] = true;
    ++gang_count_;
    job.state = Running{{slots, std::vector(slots.size(), true), slots.size()}, deadline};
    actions_.emplace_back(
        StartAttempt{id, job.attempts++, slots, progress.slowdown, std::move(reason), nature});
}

}  // namespace berth
