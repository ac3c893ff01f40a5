#include "policies/scheduling/scheduler.hpp"

#include <algorithm>
#include <cassert>
#include <deque>
#include <utility>

#include "policies/placement/explain.hpp"
#include "policies/placement/joint.hpp"
namespace berth {

Scheduler::Scheduler(const SpeedModel& model)
    : model_(&model),
      queue_(model.cluster),
      free_(model.cluster),
      batch_{.later_ranks = IdVector<ClassId, std::size_t>(model.scores.size())} {}

std::vector<Action> Scheduler::step(Time now, std::vector<Event> events) {
    for (Event& event : events) std::visit([this](auto& happened) { on(happened); }, event);
    stop_overdue(now);
    // Placing a batch can leave room of a shape that admission did not see, so look again.
    while (!interrupted_ && start_batch(now)) {
    }
    if (!deadlines_.empty()) actions_.emplace_back(WakeAt{deadlines_.begin()->first});
    return std::exchange(actions_, {});
}

void Scheduler::on(Submitted& event) {
    const JobRange added{jobs_.size(), jobs_.size() + event.jobs.size()};
    dependencies_.grow(added.last);
    for (JobRequest& request : event.jobs) {
        count_as_later(request, true);
        jobs_.add({.request = std::move(request)});
    }
    for (const JobId id : added) {
        const auto [ready, blocked_by] = dependencies_.add(id, jobs_[id].request.after);
        if (blocked_by) finish(id, JobState::skipped, blocked_by);
        if (ready) make_ready(id);
    }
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

void Scheduler::make_ready(JobId id) {
    jobs_[id].state = Ready{};
    queue_.push(id, jobs_[id].request);
}

/// A job that is already stopping keeps its first cause.
void Scheduler::stop(JobId id, StopCause cause, Seconds longest_grace) {
    Job& job = jobs_[id];
    if (auto* running = std::get_if<Running>(&job.state)) {
        deadlines_.erase({running->deadline, id});
        job.state = Stopping{.gang = std::move(running->gang), .cause = cause};
    }
    const auto& stopping = std::get<Stopping>(job.state);
    StopAttempt action{id, {}, std::min(job.request.grace, longest_grace), stopping.cause};
    for (std::size_t rank = 0; rank < stopping.gang.slots.size(); ++rank) {
        if (stopping.gang.alive[rank]) action.slots.push_back(stopping.gang.slots[rank]);
    }
    if (!action.slots.empty()) actions_.emplace_back(std::move(action));
}

void Scheduler::end_attempt(JobId id) {
    Job& job = jobs_[id];
    AttemptEnded ended{.job = id};
    if (const auto* running = std::get_if<Running>(&job.state)) {
        deadlines_.erase({running->deadline, id});
        free_.release(running->gang.slots);
    } else {
        const auto& stopping = std::get<Stopping>(job.state);
        free_.release(stopping.gang.slots);
        // A stop that arrived after every rank had finished its work takes nothing from the job.
        if (stopping.cut_short) ended = {id, stopping.cause, stopping.first_failure};
    }
    const bool failed = ended.cause && ended.cause != StopCause::interrupted;
    ended.will_retry = failed && job.attempts <= job.request.retries;
    actions_.emplace_back(ended);

    if (ended.will_retry) {
        count_as_later(job.request, true);
        make_ready(id);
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
        if (std::holds_alternative<Waiting>(job.state)) count_as_later(job.request, false);
        job.state = Finished{};
        actions_.emplace_back(ended);

        if (ended.state == JobState::succeeded) {
            for (const JobId waiter : dependencies_.on_success(ended.job)) make_ready(waiter);
        } else if (ended.state != JobState::interrupted) {
            for (const JobId waiter : dependencies_.on_failure(ended.job)) {
                endings.push_back({waiter, JobState::skipped, ended.job});
            }
        }
    }
}

void Scheduler::count_as_later(const JobRequest& request, bool later) {
    const std::size_t wide = request.demand.ranks > 1 ? 1 : 0;
    if (later) {
        batch_.later_ranks[request.job_class] += request.demand.ranks;
        batch_.later_wide_jobs += wide;
    } else {
        batch_.later_ranks[request.job_class] -= request.demand.ranks;
        batch_.later_wide_jobs -= wide;
    }
}

void Scheduler::stop_overdue(Time now) {
    while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
        stop(deadlines_.begin()->second, StopCause::timed_out);
    }
}

bool Scheduler::start_batch(Time now) {
    batch_.placements = queue_.admit(free_);
    if (batch_.placements.empty()) return false;
    for (const Placement& placement : batch_.placements) {
        count_as_later(jobs_[placement.job].request, false);
    }
    place_jointly(*model_, free_, batch_);

    for (const Placement& placement : batch_.placements) free_.release(placement.slots);
    std::vector<std::string> reasons = explain(*model_, free_, batch_);

    for (std::size_t i = 0; i < reasons.size(); ++i) {
        const auto& [id, job_class, demand, slots] = batch_.placements[i];
        Job& job = jobs_[id];
        const Time deadline = now + job.request.timeout;
        if (deadline != never) deadlines_.emplace(deadline, id);
        free_.take(slots);
        job.state = Running{{slots, std::vector(slots.size(), true), slots.size()}, deadline};
        actions_.emplace_back(StartAttempt{
            id, job.attempts++, slots, model_->slowdown(job_class, slots), std::move(reasons[i])});
    }
    return true;
}

}  // namespace berth
