#include "runtime/engine/dispatcher.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/input/timestamps.hpp"
#include "policies/core/named.hpp"
#include "record/rows/slot_row.hpp"
#include "runtime/engine/resume.hpp"

namespace berth::runtime {
namespace {

/// Each reason that changes is a row, so only those at the head of the queue are recorded.
constexpr std::size_t most_recorded_waits = 100;
constexpr Seconds waits_period = 0.5;

std::string words_for(const Cancel& cancel) {
    if (cancel.reason == record::EndReason::given_up) return cancel.detail;
    return fmt::format("{}: {}", name_of(cancel.reason), cancel.detail);
}

}  // namespace

Dispatcher::Dispatcher(Allocation& allocation, RunLog& log, CodeLog& code, JobTable& jobs,
                       const SpeedModel& model, Policy policy, RunSetting setting,
                       const std::vector<record::MetricNameRow>& earlier_metrics)
    : allocation_(&allocation),
      log_(&log),
      code_(&code),
      jobs_(&jobs),
      model_(&model),
      setting_(std::move(setting)),
      scheduler_(model, std::move(policy)),
      job_log_(log, jobs, model.scores),
      step_log_(log, earlier_metrics),
      job_folders_(setting_.folder, jobs),
      tenants_(model.cluster) {
    for (const SlotsOut& outage : allocation.outages()) on(outage);
    if (const auto grace = allocation.stop_request()) on(Signalled{*grace});
}

void Dispatcher::submit(std::vector<JobRequest> requests) {
    const Cluster& cluster = model_->cluster;
    for (; recorded_pools_ < cluster.pools.size(); ++recorded_pools_) {
        const auto pool = id_at<PoolId>(recorded_pools_);
        for (const SlotId slot : cluster.slots.ids()) {
            if (cluster.pools[pool][slot]) log_->add(record::PoolRow{pool, slot});
        }
    }
    job_folders_.note_new_jobs();
    run_events_.emplace_back(JobsQueued{job_log_.add(requests)});
    events_.emplace_back(Submitted{std::move(requests)});
}

void Dispatcher::cancel(const Cancel& command) {
    for (const JobId job : command.jobs) {
        if (!(*jobs_)[job].is_unfinished()) continue;
        events_.emplace_back(Cancelled{job, command.reason == record::EndReason::given_up});
        if (command.reason != record::EndReason::cancelled) {
            cancellations_[job] = {{job}, command.reason, command.detail};
            const auto running = attempts_.find(job);
            if (running != attempts_.end() && running->second.signalled_at != never) {
                signal(running->second, allocation_->now());
            }
        }
    }
}

std::optional<Cancel> Dispatcher::take_cancellation(JobId job) {
    auto entry = cancellations_.extract(job);
    return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

void Dispatcher::open_service(const OpenService& command) {
    setting_.service_variables = command.variables;
    events_.emplace_back(ServiceOpened{});
}

void Dispatcher::revive(const Revive& command) {
    const JobId job = command.job;
    if (!has_decided_) revived_at_once_.insert(job);
    jobs_->set_failures(job, 0);
    if (command.starts_over) jobs_->start_over(job);
    job_log_.enter(job, JobState::queued);
    if (command.starts_over) set_results_aside((*jobs_)[job]);
    run_events_.emplace_back(JobsQueued{1});
    events_.emplace_back(Revived{job});
}

void Dispatcher::set_results_aside(const Job& job) try {
    // Only once the record has the job as queued, or a kill would leave a success with no results.
    if (!log_->recorder().flush()) return;
    move_aside({{job.spec.folder(), job.attempts - 1}}, setting_.folder);
} catch (const std::filesystem::filesystem_error& error) {
    allocation_->warn(
        fmt::format("{} runs again among its old results: {}", job.spec.name, error.what()));
}

void Dispatcher::stop(const Stop& stop, Seconds longest_grace) {
    if (!std::exchange(is_stopping_, true)) {
        stop_ = stop;
        run_events_.emplace_back(Stopping{stop});
    }
    events_.emplace_back(Interrupted{longest_grace});
}

void Dispatcher::leave_work_undone(const Stop& stop) {
    if (stop_.reason == record::StopReason::none) stop_ = stop;
}

bool Dispatcher::is_left_for_next_leg(const record::JobRow& job) const {
    return job.state == JobState::interrupted && stop_.reason != record::StopReason::none;
}

void Dispatcher::poll(Time until) {
    for (TaskEvent& event : allocation_->poll(std::min(until, wake_at_))) {
        std::visit([this](auto& what) { on(what); }, event);
    }
}

void Dispatcher::decide() {
    if (const auto fault = log_->recorder().fault(); fault && !is_stopping_) {
        stop({record::StopReason::unwritable, *fault});
    }
    while (!events_.empty() || allocation_->now() >= wake_at_) {
        now_ = allocation_->now();
        wake_at_ = never;
        has_decided_ = true;
        for (const Action& action : scheduler_.step(now_, std::exchange(events_, {}))) {
            std::visit([this](const auto& what) { act(what); }, action);
        }
    }
}

void Dispatcher::tick() {
    code_->tick();
    const Time now = allocation_->now();
    for (auto& [job, attempt] : attempts_) {
        if (attempt.has_stalled(now)) events_.emplace_back(Stalled{job});
        if (now >= attempt.signalled_at) signal(attempt, now);
    }
    if (now < record_waits_at_) return;
    record_waits_at_ = now + waits_period;
    job_log_.add_waits(scheduler_.waits(most_recorded_waits));
}

void Dispatcher::record_as_interrupted() {
    for (const auto& [job, attempt] : attempts_) {
        record::AttemptRow attempt_row = attempt.row;
        code_->update(attempt_row);
        record::JobRow job_row = job_log_.row_of(job);
        attempt_row.state = job_row.state = JobState::interrupted;
        attempt_row.end = allocation_->now();
        attempt_row.end_reason = record::EndReason::interrupted;
        log_->add_provisional(std::move(attempt_row));
        log_->add_provisional(std::move(job_row));
    }
}

void Dispatcher::on(Reported& event) {
    const auto task = tasks_.find(event.task);
    if (task == tasks_.end()) return;
    const record::RankId rank = task->second.rank;
    if (!step_log_.add(task->second, event)) {
        allocation_->warn(fmt::format(
            "job \"{}\" reports new metrics past the run's limit of {} names, and they are dropped",
            (*jobs_)[rank.job].spec.name, StepLog::most_metric_names));
    }
    // A process that holds several slots says nothing of the speed of any one.
    if (Attempt& attempt = attempts_.at(rank.job); attempt.ranks.size() == attempt.slots.size()) {
        if (auto times = attempt.step_times.add(static_cast<std::size_t>(rank.rank), event)) {
            events_.emplace_back(std::move(*times));
        }
    }
    run_events_.emplace_back(RankReported{rank, std::move(event.lines)});
}

void Dispatcher::on(const GpuUsed& event) {
    const record::UtilisationRow& row = event.row;
    log_->add(row);
    const Utilisation use{row.busy, row.memory,
                          std::isnan(row.compute) ? std::nullopt : std::optional(row.compute),
                          std::fmax(row.memory_bytes, 0)};
    std::ranges::copy(tenants_.events_of(row.slot, use), std::back_inserter(events_));
}

void Dispatcher::on(const TaskUsed& event) {
    const auto task = tasks_.find(event.task);
    if (task == tasks_.end()) return;
    const JobId job = task->second.rank.job;
    if (const auto use = tenants_.note_use(attempts_.at(job).slots.front(), job, event.busy_threads,
                                           static_cast<Bytes>(event.peak_ram_bytes))) {
        events_.emplace_back(*use);
    }
}

void Dispatcher::on(const TaskEnded& event) {
    if (const auto task = tasks_.extract(event.task)) end_rank(task.mapped().rank, event.exit);
}

void Dispatcher::end_rank(const record::RankId& rank, const ProcessExit& exit) {
    Attempt& attempt = attempts_.at(rank.job);
    attempt.ranks[static_cast<std::size_t>(rank.rank)].task.reset();
    attempt.last_exit = allocation_->now();
    RankExit end{0, exit.code, exit.time, exit.was_stopped, exit.was_lost, exit.was_out_of_memory};
    if (exit.was_lost) attempt.loss = exit.last_errors;
    if (exit.code != 0) attempt.failed_exits[rank.rank] = exit;
    // A full disk is no fault of the job's.
    if (exit.code != 0 && !exit.was_stopped && !exit.was_lost) {
        log_->recorder().check_folder();
        if (const auto fault = log_->recorder().fault()) {
            end.was_lost = true;
            attempt.loss = *fault;
        }
    }
    attempt.note_peak_ram(rank.rank, exit, (*jobs_)[rank.job].spec);
    const auto places = std::ranges::equal_range(attempt.rank_at, rank.rank);
    for (auto place = places.begin(); place != places.end(); ++place) {
        end.rank = static_cast<std::size_t>(place - attempt.rank_at.begin());
        tenants_.leave(attempt.slots[end.rank], rank.job);
        log_->add(record::PlacementRow{rank, attempt.slots[end.rank], end.time, end.code});
        events_.emplace_back(RankExited{rank.job, end});
    }
}

void Dispatcher::on(const TaskStalled& event) {
    const auto task = tasks_.find(event.task);
    if (task == tasks_.end()) return;
    const record::RankId& rank = task->second.rank;
    attempts_.at(rank.job).ranks[static_cast<std::size_t>(rank.rank)].is_silent = event.is_stalled;
}

void Dispatcher::on(const SlotsOut& event) {
    if (!event.slots.empty()) set_aside(event.slots, event.reason);
    for (auto& [job, attempt] : attempts_) {
        if (std::ranges::find_first_of(attempt.slots, event.slots) != attempt.slots.end()) {
            attempt.loss = event.reason;
        }
    }
    if (event.ends_the_run) stop({record::StopReason::slots_lost, event.reason});
    events_.emplace_back(SlotsLost{event.slots});
}

void Dispatcher::on(const Signalled& event) {
    stop({record::StopReason::signal, "a signal came"}, event.longest_grace);
}

void Dispatcher::set_aside(const Slots& slots, const std::string& reason) {
    for (const SlotId slot : slots) {
        record::SlotRow row = record::slot_row(model_->cluster, slot);
        row.fault = reason;
        log_->add(row);
    }
    run_events_.emplace_back(SlotsSetAside{slots, reason});
}

AttemptPlan Dispatcher::move_in(const StartAttempt& action) {
    const JobRequest& request = jobs_->request_of(action.job);
    AttemptPlan plan{.job = action.job,
                     .attempt = action.attempt,
                     .retries = request.retries,
                     .slots = action.slots,
                     .port = allocation_->workers().port_of(action.slots.front()),
                     .scores = action.scores,
                     .grace = request.grace,
                     .is_alone = crowded_out_.contains(action.job)};
    plan.listening_port = plan.port;
    // A replica's ranks meet on another port than it serves on. No other job gets a slot's port
    // while the replica holds the slot.
    if ((*jobs_)[action.job].spec.job_template->is_replica_of_ranks()) {
        plan.port = allocation_->workers().port_of(action.slots[1]);
    }
    for (const SlotId slot : action.slots) {
        std::vector<int> cores =
            tenants_.enter(slot, action.job, action.fraction,
                           (*jobs_)[action.job].spec.job_template->cores_per_rank);
        if (!cores.empty()) plan.cores[slot] = std::move(cores);
    }
    return plan;
}

void Dispatcher::act(const StartAttempt& action) {
    jobs_->set_attempts(action.job, action.attempt + 1);
    const AttemptPlan plan = move_in(action);
    std::vector<PlannedRank> ranks = plan_ranks(model_->cluster, *jobs_, setting_, plan);
    Attempt& attempt =
        attempts_
            .emplace(action.job,
                     Attempt{.row = {.job = action.job,
                                     .attempt = action.attempt,
                                     .start = now_,
                                     .slowdown = action.slowdown,
                                     .locality_penalty = action.sensitivity.locality_penalty,
                                     .placement_reason = action.reason},
                             .slots = action.slots,
                             .ranks = std::vector<Attempt::Rank>(ranks.size()),
                             .step_times = {action.job, action.slots.size(), now_},
                             .stall_timeout = ranks.front().plan.stall_timeout})
            .first->second;
    const auto id_of = [&](std::size_t rank) {
        return record::RankId{action.job, action.attempt, static_cast<std::int32_t>(rank)};
    };
    code_->start(attempt.row, ranks);
    log_->add(attempt.row);
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
        for (const SlotId slot : ranks[rank].slots) {
            attempt.rank_at.push_back(id_of(rank).rank);
            log_->add(record::PlacementRow{id_of(rank), slot});
        }
    }
    run_events_.emplace_back(AttemptStarted{job_log_.enter(action.job, JobState::running),
                                            attempt.row, action.slots, plan.listening_port});

    // Nothing runs that the record does not know of.
    if (!log_->recorder().flush()) {
        const std::string fault = log_->recorder().fault().value_or("");
        for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
            end_rank(id_of(rank), ProcessExit::lost(now_, fault));
        }
        stop({record::StopReason::unwritable, fault});
        return;
    }
    const JobSpec& job = (*jobs_)[action.job].spec;
    if (job_folders_.are_left_to_supervisor(job, ranks.size())) {
        ranks.front().plan.spares_folder = setting_.folder.logs();
    }
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
        const TaskId task =
            allocation_->start({ranks[rank].slots.front(), std::move(ranks[rank].plan), rank == 0,
                                plan.grace, static_cast<std::int32_t>(action.job)});
        attempt.ranks[rank].task = task;
        tasks_[task] = {id_of(rank)};
    }
    allocation_->workers().read_meters_of(action.slots);
}

void Dispatcher::act(const StopAttempt& action) {
    if (action.cause == StopCause::out_of_time) leave_work_undone(time_limit_stop());
    Attempt& attempt = attempts_.at(action.job);
    const bool ends_the_leg =
        action.cause == StopCause::out_of_time || action.cause == StopCause::interrupted;
    if (ends_the_leg && std::isnan(attempt.row.stop_time)) {
        // A file that is written from now on is evidence of a checkpoint.
        attempt.row.stop_time = attempt.row.end = now_;
        code_->update(attempt.row);
        log_->add_provisional(attempt.row);
    }
    // An engine drops its requests when it is signalled, so at the leg's end its service has most
    // of the grace to see them answered, and then cancels it.
    constexpr Seconds time_to_exit = 5;
    const bool may_drain = (*jobs_)[action.job].spec.job_template->is_llm_engine &&
                           (ends_the_leg || is_all_cancelled_) &&
                           !cancellations_.contains(action.job);
    const bool is_first = std::exchange(attempt.killed_at, now_ + action.grace) == never;
    attempt.signalled_at = attempt.killed_at - std::min(time_to_exit, action.grace / 2);
    if (!may_drain || !is_first) signal(attempt, now_);
}

void Dispatcher::signal(Attempt& attempt, Time now) {
    attempt.signalled_at = never;
    for (const Attempt::Rank& rank : attempt.ranks) {
        if (rank.task) allocation_->stop(*rank.task, std::max(0.0, attempt.killed_at - now));
    }
}

void Dispatcher::act(const AttemptEnded& action) {
    Attempt attempt = std::move(attempts_.extract(action.job).mapped());
    const Job& job = (*jobs_)[action.job];
    attempt.row.end = now_;
    attempt.close(action, model_->cluster, job.spec);
    std::string detail = action.cause == StopCause::lost ? attempt.loss : "";
    if (auto cancel = take_cancellation(action.job);
        cancel && (action.cause == StopCause::cancelled || action.cause == StopCause::given_up)) {
        attempt.row.end_reason = cancel->reason;
        attempt.row.failure = words_for(*cancel);
        detail = std::move(cancel->detail);
    }
    const std::string last_words = attempt.row.log_tail;
    if (job.spec.job_template->is_llm_engine) attempt.row.log_tail.clear();  // it may quote prompts
    code_->end(attempt.row);
    log_->add(attempt.row);
    attempt.row.log_tail = last_words;
    allocation_->workers().read_meters_of(attempt.slots);
    if (!job_folders_.are_left_to_supervisor(job.spec, attempt.ranks.size())) {
        // If the run's folder has been moved, its path may be another run's.
        log_->recorder().check_folder();
        if (!log_->recorder().fault()) job_folders_.remove_empty(job.spec);
    }
    if (action.cause == StopCause::preempted || action.cause == StopCause::moved ||
        (action.cause == StopCause::parted && jobs_->request_of(action.job).checkpoints)) {
        warn_if_unsaved(attempt);
    }

    if (attempt.row.state == JobState::failed) jobs_->set_failures(action.job, job.failures + 1);
    if (action.cause == StopCause::crowded_out) crowded_out_.insert(action.job);
    if (action.cause == StopCause::parted || action.cause == StopCause::crowded_out) {
        forget_work_of(attempt.row);
    }
    record::JobRow row =
        job_log_.enter(action.job, action.will_retry ? JobState::queued : attempt.row.state);
    const bool is_left = is_left_for_next_leg(row);
    run_events_.emplace_back(
        AttemptFinished{std::move(row), std::move(attempt.row), std::move(detail), is_left});
}

/// The job did not ask to be started over, so it must not find, or be judged by, half a result.
void Dispatcher::forget_work_of(const record::AttemptRow& attempt) {
    if (jobs_->request_of(attempt.job).checkpoints) return;
    const Job& job = (*jobs_)[attempt.job];
    // The script may need what an earlier attempt or another job has left in its folder.
    if (attempt.attempt == job.first_attempt && !job_folders_.may_be_prepared(job.spec)) {
        set_results_aside(job);
    }
    jobs_->set_attempts_aside(attempt.job);
}

void Dispatcher::warn_if_unsaved(const Attempt& attempt) {
    const std::optional<std::int32_t> rank = attempt.rank_that_may_not_have_saved();
    if (!rank) return;
    const JobSpec& job = (*jobs_)[attempt.row.job].spec;
    const std::filesystem::path stem = setting_.folder.log_stem(job.folder(), attempt.row.attempt,
                                                                static_cast<std::size_t>(*rank));
    const ProcessExit& exit = attempt.failed_exits.at(*rank);
    allocation_->warn(fmt::format(
        "job \"{}\" may not have saved its work when it was {}: rank {} ended with code {}{}",
        job.name, name_of(attempt.row.end_reason), *rank, exit.code,
        exit.log_ending.empty() ? "" : "; see " + stem.string() + exit.log_ending));
}

void Dispatcher::act(const JobEnded& action) {
    // The scheduler also announces the ends of earlier legs, which a revival may have overtaken.
    if (revived_at_once_.erase(action.job) > 0 || (*jobs_)[action.job].state == action.state) {
        return;
    }
    const std::optional<Cancel> cancel = take_cancellation(action.job);
    std::string note = cancel ? words_for(*cancel) : "";
    if (action.blocked_by) {
        const Job& awaited = (*jobs_)[*action.blocked_by];
        note = fmt::format("it waited for \"{}\", which {}{}", awaited.spec.name,
                           awaited.state == JobState::failed ? "" : "was ", name_of(awaited.state));
    }
    record::JobRow row = job_log_.enter(action.job, action.state, std::move(note));
    const bool is_left = is_left_for_next_leg(row);
    run_events_.emplace_back(JobDropped{std::move(row), is_left});
}

void Dispatcher::act(const JobWaits& action) {
    const Wait& wait = action.wait;
    std::string note;
    if (wait.reason == WaitReason::held) {
        note = "held for a cleaner grid until " + utc_text(wait.until);
    } else if (wait.reason == WaitReason::out_of_time) {
        note = "it could neither finish nor checkpoint before the time limit";
        leave_work_undone(time_limit_stop());
    } else {
        note = "too few of the slots that it needs are left";
        leave_work_undone({record::StopReason::slots_lost, "slots were lost"});
    }
    run_events_.emplace_back(
        JobPostponed{job_log_.enter(wait.job, JobState::queued, std::move(note))});
}

void Dispatcher::act(const SlotSetAside& action) {
    set_aside({action.slot}, "it kept failing jobs that then succeeded elsewhere");
}

void Dispatcher::act(const WakeAt& action) {
    wake_at_ = action.time;
}

void Dispatcher::act(const Rescored& action) {
    const std::string& job_class = model_->scores[action.job_class].name;
    log_->add(record::ScoreRow{action.slot, job_class, action.score, record::ScoreSource::learnt,
                               now_, action.verdict});
    if (action.verdict != SlotVerdict::none) {
        run_events_.emplace_back(SlotJudged{action, job_class});
    }
}

void Dispatcher::act(const Classified& action) {
    jobs_->set_class(action.kind, action.job_class);
    run_events_.emplace_back(KindClassified{jobs_->kinds()[action.kind].job_template->name,
                                            model_->scores[action.job_class].name,
                                            action.evidence});
}

void Dispatcher::act(const SpeedLearnt& action) {
    const DeviceKind& device = scheduler_.devices()[action.device];
    log_->add(record::SpeedRow{jobs_->kinds()[action.kind].job_template->name, device.slots.front(),
                               device.score, action.slowdown, action.factor});
}

}  // namespace berth::runtime
