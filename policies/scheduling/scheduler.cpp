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

/// A job that takes its supervisor with it every time must not start for ever.
constexpr int most_losses = 3;

/// Among more running jobs, some end soon enough to tell of their devices.
constexpr std::size_t most_watched_for_lateness = 256;

/// The job is stopped to run elsewhere or later, through no fault of its own.
bool is_displacement(std::optional<StopCause> cause) {
    return cause == StopCause::preempted || cause == StopCause::moved ||
           cause == StopCause::parted || cause == StopCause::crowded_out;
}

}  // namespace

Scheduler::Scheduler(const SpeedModel& model, Policy policy)
    : policy_(std::move(policy)),
      given_cluster_(&model.cluster),
      estimates_(model, policy_),
      neighbours_(policy_, job_states_, estimates_),
      planner_(policy_, job_states_, estimates_, neighbours_),
      health_(model.cluster.slots.size()),
      tenants_(model.cluster.slots.size()),
      untenanted_ram_(model.cluster) {}

std::vector<Action> Scheduler::step(Time now, std::vector<Event> events) {
    now_ = now;
    estimates_.fade(now, actions_);
    for (Event& event : events) std::visit([this](auto& happened) { on(happened); }, event);
    take_news();
    catch_up();
    wake_slots(now);
    must_decide_ = must_decide_ || now >= review_at_;
    do {
        if (must_decide_) decide();
        start_placed();
        catch_up();
        // No slot rests once the job that it rested for has started, or while nothing else runs.
        wake_slots(gang_count_ == 0 && promises_.empty() ? never : now);
    } while (must_decide_);

    const Time wake_at = std::min({interrupted_ ? never : review_at_, health_.next_waking(),
                                   alarms_.empty() ? never : alarms_.begin()->first});
    if (wake_at != never) actions_.emplace_back(WakeAt{wake_at});
    return std::exchange(actions_, {});
}

/// Passes on to the planner what this step's events have taught.
void Scheduler::take_news() {
    bool has_news = neighbours_.take_news();
    for (const Action& action : actions_) {
        const auto* rescored = std::get_if<Rescored>(&action);
        const bool is_verdict = rescored != nullptr && rescored->verdict != SlotVerdict::none;
        if (is_verdict) planner_.note_slow(rescored->slot, rescored->verdict == SlotVerdict::slow);
        has_news |= is_verdict || std::holds_alternative<SpeedLearnt>(action);
    }
    if (has_news && planner_.note_news()) must_decide_ = true;
}

PoolId Scheduler::own_pool(PoolId given) {
    while (own_pools_.size() < given_cluster_->pools.size()) {
        own_pools_.add(estimates_.cluster().find_or_add(
            given_cluster_->pools[id_at<PoolId>(own_pools_.size())]));
    }
    return own_pools_.has(given) ? own_pools_[given] : given;
}

/// A job that an alarm parks gives its place to another of its sweep, which may be too late too.
void Scheduler::catch_up() {
    for (;;) {
        if (const auto turn = sweep_limits_.next_turn()) {
            // The members that follow it in its place are a chain, as if they came after it.
            JobProgress& job = job_states_.jobs[turn->job];
            job.chain_after +=
                static_cast<double>(turn->rounds_after) * job.request.estimate.value_or(1);
            make_ready(turn->job, false);
            must_decide_ = true;
        } else if (!alarms_.empty() && alarms_.begin()->first <= now_) {
            ring(alarms_.begin()->second);
        } else {
            return;
        }
    }
}

void Scheduler::on(Submitted& event) {
    const JobRange added{jobs_.size(), jobs_.size() + event.jobs.size()};
    dependencies_.grow(added.last);
    jobs_.make_room_for(added.size());
    job_states_.jobs.make_room_for(added.size());
    for (const JobRequest& request : event.jobs) {
        jobs_.add({.attempts = request.past.attempts,
                   .failures = request.past.failures,
                   .estimate = request.estimate.value_or(0)});
    }
    if (rule_of(policy_.order).hides_estimates) {
        for (JobRequest& request : event.jobs) request.estimate.reset();
    }
    const std::vector<Seconds> chains = chains_after(event.jobs, added.first);
    for (std::size_t i = 0; i < event.jobs.size(); ++i) {
        job_states_.has_estimates |= event.jobs[i].estimate.has_value();
        Demand& demand = event.jobs[i].demand;
        assert(!demand.shares || (demand.slots == 1 && !demand.is_fractional()));
        const PoolId pool = demand.pool = own_pool(demand.pool);
        planner_.note_submitted(job_states_.jobs.add({.request = std::move(event.jobs[i]),
                                                      .submitted = now_,
                                                      .chain_after = chains[i],
                                                      .asked_pool = pool}));
    }
    // The emptied requests of a large sweep are given back before the queue grows.
    event.jobs = std::vector<JobRequest>();
    for (const JobId id : added) {
        if (const auto outcome = job_states_.jobs[id].request.past.outcome) finish(id, *outcome);
    }
    for (const JobId id : added) {
        if (!std::holds_alternative<Waiting>(jobs_[id].state)) continue;
        const auto [ready, blocked_by] = dependencies_.add(id, job_states_.jobs[id].request.after);
        if (blocked_by) finish(id, JobState::skipped, blocked_by);
        if (ready) release_or_hold(id);
    }
    must_decide_ = true;
}

void Scheduler::on(const RankExited& event) {
    auto& state = jobs_[event.job].state;
    const RankExit& exit = event.exit;
    const bool failed = exit.code != 0 && !exit.was_stopped && !exit.was_lost;

    auto* running = std::get_if<Running>(&state);
    Gang& gang = running != nullptr ? running->gang : std::get<Stopping>(state).gang;
    assert(gang.alive[exit.rank]);
    gang.alive[exit.rank] = false;
    const bool was_last = --gang.alive_count == 0;
    job_states_.checkpointers.erase(
        event.job);  // a job that is finishing has nothing to restart from

    if (running != nullptr && (failed || exit.was_lost)) {
        stop(event.job, failed ? StopCause::rank_failed : StopCause::lost);
    }
    if (auto* stopping = std::get_if<Stopping>(&state)) {
        stopping->cut_short |= exit.was_stopped || exit.was_lost || failed;
        const bool is_displaced =
            is_displacement(stopping->cause) && stopping->cause != StopCause::crowded_out;
        jobs_[event.job].has_failed_to_save |=
            is_displaced && !exit.was_lost && !is_a_clean_stop(exit.code);
        // Ranks fail when they lose a peer, and their exits can be reported before the loss.
        if (exit.was_lost && stopping->cause == StopCause::rank_failed) {
            stopping->cause = StopCause::lost;
            stopping->first_failure.reset();
        }
        if (failed) note_failure(event.job, exit);
    }
    if (was_last) end_attempt(event.job);
}

/// A failure can be reported before the one that caused it, so the earliest exit is blamed.
void Scheduler::note_failure(JobId id, const RankExit& exit) {
    auto& stopping = std::get<Stopping>(jobs_[id].state);
    const bool is_its_cause =
        stopping.cause == StopCause::rank_failed || stopping.cause == StopCause::crowded_out;
    if (!is_its_cause || (stopping.first_failure && stopping.first_failure->time <= exit.time)) {
        return;
    }
    stopping.first_failure = exit;
    const bool was_crowded = exit.was_out_of_memory && jobs_[id].has_had_neighbours;
    stopping.cause = was_crowded ? StopCause::crowded_out : StopCause::rank_failed;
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

void Scheduler::on(const StepTimes& event) {
    JobProgress& job = job_states_.jobs[event.job];
    if (!job.is_running()) return;
    const std::size_t known = actions_.size();
    estimates_.observe(now_, job, event, neighbours_.observe(now_, event), actions_);
    job.correct_factor(now_, estimates_.factor_on(job, job.slots));
    job.set_slowdown(now_, estimates_.slowdown_of(job, job.slots) / job.pace);
    const bool has_slowed = job.slowdown * job.pace > notable_slowdown * job.slowdown_at_start;
    if (!job.request.checkpoints || (actions_.size() == known && !has_slowed)) return;
    planner_.unsettle(event.job);
    must_decide_ = true;
}

void Scheduler::on(const Utilised& event) {
    const JobProgress& job = job_states_.jobs[event.job];
    if (!job.is_running()) return;
    neighbours_.observe(now_, event);
    const SlotId slot = job.slots.front();
    if (tenants_[slot].size() == 1 && given_cluster_->slots[slot].gpu) {
        estimates_.observe(job, event, actions_);
    }
}

void Scheduler::on(const Cancelled& event) {
    const JobId id = event.job;
    auto& state = jobs_[id].state;
    const StopCause cause = event.has_failed ? StopCause::given_up : StopCause::cancelled;
    if (auto* stopping = std::get_if<Stopping>(&state)) stopping->cause = cause;
    if (std::holds_alternative<Running>(state)) stop(id, cause);
    if (std::holds_alternative<Stopping>(state)) return;

    leave_queue(id);
    if (std::holds_alternative<Placed>(state)) revoke_slots(id, false);
    finish(id, JobState::cancelled);
    must_decide_ = true;
}

void Scheduler::leave_queue(JobId id) {
    held_.erase({jobs_[id].alarm, id});
    awaiting_service_.erase(id);
    parked_.erase(id);
    sweep_limits_.remove(id, job_states_.jobs[id].request);
    if (std::holds_alternative<Ready>(jobs_[id].state)) planner_.dequeue(id);
    set_alarm(id, never);
}

void Scheduler::on(const Revived& event) {
    Job& job = jobs_[event.job];
    assert(std::holds_alternative<Finished>(job.state));
    job.failures = job.losses = 0;
    job.state = Waiting{};
    planner_.note_revived(event.job);
    health_.forget(event.job);
    for (const JobId waiter : dependencies_.on_revival(event.job)) {
        auto& state = jobs_[waiter].state;
        if (!std::holds_alternative<Ready>(state) && !std::holds_alternative<Held>(state) &&
            !std::holds_alternative<Limited>(state)) {
            continue;
        }
        leave_queue(waiter);
        state = Waiting{};
    }
    const auto [ready, blocked_by] =
        dependencies_.add(event.job, job_states_.jobs[event.job].request.after);
    if (blocked_by) finish(event.job, JobState::skipped, blocked_by);
    if (ready) queue_or_limit(event.job);
    must_decide_ = true;
}

void Scheduler::on(const Stalled& event) {
    if (job_states_.jobs[event.job].is_running()) stop(event.job, StopCause::stalled);
}

void Scheduler::on(const SlotsLost& event) {
    for (const SlotId slot : event.slots) retire(slot);
}

void Scheduler::on(const ServiceOpened& /*event*/) {
    is_service_open_ = must_decide_ = true;
    for (const JobId id : std::exchange(awaiting_service_, {})) queue_or_limit(id);
}

void Scheduler::retire(SlotId slot) {
    must_decide_ = true;
    for (const JobId misfit : planner_.retire(slot)) {
        planner_.dequeue(misfit);
        park(misfit, WaitReason::slots_lost);
    }
    for (const JobId holder : planner_.holders_of(slot)) {
        if (auto* stopping = std::get_if<Stopping>(&jobs_[holder].state)) {
            if (stopping->cause == StopCause::moved) stopping->cause = StopCause::preempted;
        } else if (job_states_.jobs[holder].is_running()) {
            stop(holder, StopCause::lost);
        } else {
            revoke_slots(holder, false);
            make_ready(holder, true);
        }
    }
}

void Scheduler::wake_slots(Time by) {
    for (const SlotId slot : health_.wake(by)) {
        planner_.restore(slot);
        must_decide_ = true;
    }
}

void Scheduler::set_alarm(JobId id, Time time) {
    alarms_.erase({std::exchange(jobs_[id].alarm, time), id});
    if (time != never) alarms_.emplace(time, id);
}

void Scheduler::ring(JobId id) {
    const Time due = jobs_[id].alarm;
    held_.erase({due, id});
    set_alarm(id, never);
    if (job_states_.jobs[id].is_running()) {
        ring_for_running(id, due);
        return;
    }
    must_decide_ = true;
    if (std::holds_alternative<Held>(jobs_[id].state)) {
        queue_or_limit(id);
    } else {
        planner_.dequeue(id);
        park(id, WaitReason::out_of_time);
    }
}

/// The time that a job has lost to its neighbours does not count against its timeout.
void Scheduler::ring_for_running(JobId id, Time due) {
    constexpr Seconds least_made_up = 0.1;
    const JobProgress& job = job_states_.jobs[id];
    const Time cutoff = policy_.cutoff_for(job.request.grace);
    const Seconds owed = job.time_lost_at(now_) - jobs_[id].time_made_up;
    if (now_ >= cutoff || owed < least_made_up) {
        stop(id, now_ >= cutoff ? StopCause::out_of_time : StopCause::timed_out);
        return;
    }
    jobs_[id].time_made_up += owed;
    set_alarm(id, std::min(cutoff, due + owed));
}

void Scheduler::release_or_hold(JobId id) {
    const JobProgress& job = job_states_.jobs[id];
    const Time release = job.submitted + job.request.hold;
    if (release <= now_) {
        queue_or_limit(id);
        return;
    }
    jobs_[id].state = Held{};
    held_.emplace(release, id);
    set_alarm(id, release);
    actions_.emplace_back(JobWaits{{.job = id, .reason = WaitReason::held, .until = release}});
}

void Scheduler::queue_or_limit(JobId id) {
    const JobRequest& request = job_states_.jobs[id].request;
    if (request.awaits_service && !is_service_open_) {
        jobs_[id].state = Held{};
        awaiting_service_.insert(id);
        return;
    }
    if (request.max_parallel == 0) {
        make_ready(id, false);
        return;
    }
    jobs_[id].state = Limited{};
    sweep_limits_.add(id, request);
}

void Scheduler::make_ready(JobId id, bool returns) {
    const JobRequest& request = job_states_.jobs[id].request;
    jobs_[id].state = Ready{};
    planner_.enqueue(id, now_, returns);
    if (!planner_.could_fit(request.demand)) {
        planner_.dequeue(id);
        park(id, WaitReason::slots_lost);
    } else {
        set_alarm(id, latest_start(id));
    }
}

Time Scheduler::latest_start(JobId id) const {
    if (policy_.ends_at == never) return never;
    const JobRequest& request = job_states_.jobs[id].request;
    const Seconds to_be_worth_it =
        request.checkpoints ? estimates_.restart_cost_of(request) : never;
    return policy_.cutoff_for(request.grace) - std::min(jobs_[id].estimate, to_be_worth_it);
}

void Scheduler::park(JobId id, WaitReason reason) {
    set_alarm(id, never);
    jobs_[id].state = Parked{};
    parked_[id] = reason;
    sweep_limits_.remove(id, job_states_.jobs[id].request);
    actions_.emplace_back(JobWaits{{id, reason}});
}

void Scheduler::revoke_slots(JobId id, bool is_complete) {
    std::erase_if(promises_, [&](const Decision::Grant& promise) { return promise.job == id; });
    planner_.release(id, is_complete, now_);
}

/// A job that is already stopping keeps its first cause.
void Scheduler::stop(JobId id, StopCause cause, Seconds longest_grace) {
    Job& job = jobs_[id];
    if (auto* running = std::get_if<Running>(&job.state)) {
        set_alarm(id, never);
        job.state = Stopping{.gang = std::move(running->gang), .cause = cause};
        job_states_.jobs[id].pause(now_);
        job_states_.jobs[id].is_leaving = true;
        job_states_.checkpointers.erase(id);
    }
    auto& stopping = std::get<Stopping>(job.state);
    StopAttempt action{id,
                       {},
                       std::min({job_states_.jobs[id].request.grace, longest_grace,
                                 std::max(0.0, policy_.ends_at - now_)}),
                       stopping.cause};
    stopping.killed_at = std::min(stopping.killed_at, now_ + action.grace);
    for (std::size_t rank = 0; rank < stopping.gang.slots.size(); ++rank) {
        if (stopping.gang.alive[rank]) action.slots.push_back(stopping.gang.slots[rank]);
    }
    if (!action.slots.empty()) actions_.emplace_back(std::move(action));
}

/// Takes the attempt off its slots, and says how it ended.
AttemptEnded Scheduler::close_attempt(JobId id) {
    Job& job = jobs_[id];
    JobProgress& progress = job_states_.jobs[id];
    AttemptEnded ended{.job = id};
    const auto* stopping = std::get_if<Stopping>(&job.state);
    set_alarm(id, never);
    // A stop that arrived after every rank had finished its work takes nothing from the job.
    if (stopping != nullptr && stopping->cut_short &&
        !is_let_go(progress.request, stopping->cause)) {
        ended = {id, stopping->cause, stopping->first_failure};
    }
    if (progress.request.is_standing &&
        (stopping == nullptr || stopping->cause == StopCause::given_up)) {
        ended.cause = StopCause::given_up;
    }
    const Gang& gang = gang_of(id);
    for (const SlotId slot : gang.slots) std::erase(tenants_[slot], id);
    untenanted_ram_.release(gang.slots, progress.ram_per_slot());
    --gang_count_;
    progress.pause(now_);
    progress.is_leaving = progress.is_returning = false;
    if (const Seconds time = now_ - gang.started;
        progress.time_lost > 0 && progress.time_lost < time) {
        ended.crowding = time / (time - progress.time_lost);
    }

    if (interrupted_ && (is_displacement(ended.cause) || ended.cause == StopCause::lost)) {
        ended.cause = StopCause::interrupted;
        ended.first_failure.reset();
    }
    ended.will_retry = is_displacement(ended.cause) || tries_again(id, ended.cause);
    return ended;
}

const Scheduler::Gang& Scheduler::gang_of(JobId id) const {
    const auto* running = std::get_if<Running>(&jobs_[id].state);
    return running != nullptr ? running->gang : std::get<Stopping>(jobs_[id].state).gang;
}

void Scheduler::end_attempt(JobId id) {
    Job& job = jobs_[id];
    JobProgress& progress = job_states_.jobs[id];
    const Slots slots = gang_of(id).slots;
    const AttemptEnded ended = close_attempt(id);
    const bool was_displaced = is_displacement(ended.cause);
    actions_.emplace_back(ended);
    if (!ended.cause) {
        estimates_.observe_success(id, progress, actions_);
        neighbours_.note_success(id);
    }
    if (ended.cause == StopCause::crowded_out) neighbours_.note_out_of_memory(id);
    if (!was_displaced) estimates_.forget(id);
    if (ended.cause == StopCause::moved) {
        job.state = Placed{};
        return;
    }
    // The decision that took a job's slots has already given it its turn.
    must_decide_ = must_decide_ || !was_displaced || !progress.slots.empty() || now_ != decided_at_;
    revoke_slots(id, !ended.cause);
    judge_slots(ended, slots);
    const bool starts_over = ended.cause && !progress.request.checkpoints;
    if (is_failure(ended.cause) || (was_displaced && starts_over)) {
        job.attained_at_failure = progress.attained;
    }
    if (starts_over) progress.work = 0;
    if (ended.cause == StopCause::parted && progress.partings < UINT8_MAX) ++progress.partings;
    if (ended.cause == StopCause::crowded_out) {
        progress.request.demand = progress.request.demand.as_whole();
    }
    if (ended.will_retry) {
        make_ready(id, true);
    } else {
        finish(id, outcome_of(ended.cause));
    }
}

bool Scheduler::tries_again(JobId id, std::optional<StopCause> cause) {
    Job& job = jobs_[id];
    if (cause == StopCause::lost) return ++job.losses <= most_losses;
    // A hang is seldom the program's doing, so it earns one retry even where none was asked for.
    const int retries =
        std::max(job_states_.jobs[id].request.retries, cause == StopCause::stalled ? 1 : 0);
    return is_failure(cause) && job.failures++ < retries;
}

void Scheduler::judge_slots(const AttemptEnded& ended, const Slots& slots) {
    if (!ended.cause) {
        for (const SlotId faulty : health_.note_success(ended.job, slots)) {
            actions_.emplace_back(SlotSetAside{faulty});
            retire(faulty);
        }
    } else if (ended.cause == StopCause::rank_failed ||
               (ended.cause == StopCause::stalled && slots.size() == 1)) {
        const SlotId blamed = slots[ended.first_failure ? ended.first_failure->rank : 0];
        if (planner_.holders_of(blamed).empty() &&
            health_.note_failure(blamed, ended.job, ended.will_retry, now_)) {
            planner_.withdraw(blamed);
        }
    }
}

void Scheduler::finish(JobId id, JobState state, std::optional<JobId> blocked_by) {
    // A list and not recursion: one failure may skip a chain of any length.
    for (std::deque<JobEnded> endings{{id, state, blocked_by}}; !endings.empty();
         endings.pop_front()) {
        const JobEnded ended = endings.front();
        Job& job = jobs_[ended.job];
        if (std::holds_alternative<Finished>(job.state)) continue;
        const bool had_slots = std::holds_alternative<Placed>(job.state) ||
                               std::holds_alternative<Running>(job.state) ||
                               std::holds_alternative<Stopping>(job.state);
        if (!had_slots) planner_.note_skipped(ended.job);
        sweep_limits_.remove(ended.job, job_states_.jobs[ended.job].request);
        job.state = Finished{};
        actions_.emplace_back(ended);

        if (!has_ended(ended.state)) continue;
        const auto [ready, blocked] =
            dependencies_.on_end(ended.job, ended.state == JobState::succeeded);
        for (const JobId waiter : ready) {
            if (std::holds_alternative<Waiting>(jobs_[waiter].state)) release_or_hold(waiter);
        }
        for (const JobId waiter : blocked) {
            if (!std::holds_alternative<Waiting>(jobs_[waiter].state)) continue;
            endings.push_back({waiter, JobState::skipped, ended.job});
        }
    }
}

void Scheduler::decide() {
    must_decide_ = false;
    if (interrupted_) return;
    decided_at_ = now_;
    review_at_ = never;
    if (devices().size() > 1 && job_states_.holders.size() <= most_watched_for_lateness) {
        for (const JobId id : job_states_.holders) {
            estimates_.observe_lateness(now_, id, job_states_.jobs[id], actions_);
        }
    }
    for (bool look_again = true; look_again;) {
        Decision decision = planner_.decide(now_);
        review_at_ = std::min(review_at_, decision.review_at);
        look_again = decision.is_partial;
        for (const auto& [id, cause] : decision.stopped) stop(id, cause);
        for (const JobId id : decision.preempted) stop(id, StopCause::preempted);
        for (Decision::Grant& grant : decision.granted) {
            if (std::holds_alternative<Running>(jobs_[grant.job].state)) {
                stop(grant.job, StopCause::moved);
            } else {
                jobs_[grant.job].state = Placed{};
                set_alarm(grant.job, never);
                health_.note_start(grant.job, now_);
            }
            promises_.push_back(std::move(grant));
        }
    }
}

/// A tenant that has not lost its slot is a neighbour, and need not be waited for.
bool Scheduler::has_lost(JobId tenant, SlotId slot) const {
    return !std::ranges::binary_search(job_states_.jobs[tenant].slots, slot);
}

void Scheduler::start_placed() {
    if (interrupted_) return;
    for (Decision::Grant& promise : std::exchange(promises_, {})) {
        const JobProgress& job = job_states_.jobs[promise.job];
        const bool must_wait = !std::holds_alternative<Placed>(jobs_[promise.job].state) ||
                               !untenanted_ram_.covers(job.slots, job.ram_per_slot()) ||
                               std::ranges::any_of(job.slots, [&](SlotId slot) {
                                   return std::ranges::any_of(tenants_[slot], [&](JobId tenant) {
                                       return has_lost(tenant, slot);
                                   });
                               });
        if (must_wait) {
            promises_.push_back(std::move(promise));
        } else if (now_ >= latest_start(promise.job)) {
            planner_.release(promise.job, false, now_);
            park(promise.job, WaitReason::out_of_time);
            must_decide_ = true;
        } else {
            start(promise.job, std::move(promise.reason));
        }
    }
}

void Scheduler::start(JobId id, std::string reason) {
    Job& job = jobs_[id];
    JobProgress& progress = job_states_.jobs[id];
    // To preempt or move it again would lose its work again.
    if (job.has_failed_to_save) progress.request.checkpoints = false;
    const JobRequest& request = progress.request;
    const Slots& slots = progress.slots;
    const Sensitivity sensitivity = estimates_.sensitivity_of(request);
    progress.started = now_;
    progress.works_from =
        now_ + (job.attempts > 0 && request.checkpoints ? estimates_.restart_cost_of(request) : 0);
    progress.slowdown = progress.slowdown_at_start = estimates_.slowdown_of(progress, slots);
    progress.factor = estimates_.factor_on(progress, slots);
    progress.pace = 1;
    progress.work_before = progress.work;
    progress.time_lost = job.time_made_up = 0;
    neighbours_.note_start(id, now_);
    planner_.note_start(id);
    if (request.checkpoints) job_states_.checkpointers.insert(id);

    const Time deadline =
        now_ + request.timeout -
        std::min(progress.attained - job.attained_at_failure, 0.999 * request.timeout);
    set_alarm(id, std::min(deadline, policy_.cutoff_for(request.grace)));
    job.has_had_neighbours = false;
    for (const SlotId slot : slots) {
        for (const JobId other : tenants_[slot]) {
            jobs_[other].has_had_neighbours = job.has_had_neighbours = true;
        }
        tenants_[slot].push_back(id);
    }
    untenanted_ram_.take(slots, progress.ram_per_slot());
    ++gang_count_;
    job.state = Running{{slots, std::vector(slots.size(), true), slots.size(), now_}};
    StartAttempt action{
        id, job.attempts++, slots, progress.slowdown_at_start, std::move(reason), sensitivity};
    action.fraction = request.demand.fraction;
    for (const SlotId slot : slots) {
        action.scores.push_back(estimates_.model().scores[sensitivity.job_class].of[slot]);
    }
    actions_.emplace_back(std::move(action));
}

}  // namespace berth
