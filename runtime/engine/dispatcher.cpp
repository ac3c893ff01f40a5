#include "runtime/engine/dispatcher.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <utility>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "policies/core/named.hpp"
#include "record/rows/slot_row.hpp"

namespace berth::runtime {
namespace {

constexpr Seconds attendance_period = 0.1;
constexpr Seconds pause_for_a_source = 1e-3;

constexpr const char* out_of_time = "the time limit was near";

bool is_unfinished(JobState state) {
    return state == JobState::queued || state == JobState::running;
}

}  // namespace

Dispatcher::Dispatcher(WorkerPool& workers, RunLog& recorder, Observer& observer, JobSource* source,
                       const SpeedModel& model, Policy policy, const JobList& jobs,
                       RunSetting setting)
    : workers_(&workers),
      recorder_(&recorder),
      observer_(&observer),
      source_(source),
      model_(&model),
      jobs_(&jobs),
      setting_(std::move(setting)),
      scheduler_(model, std::move(policy)),
      log_(recorder, jobs, model.scores),
      steps_(recorder, model.cluster.slots.size()),
      tenants_(model.cluster.slots.size()) {}

void Dispatcher::submit(std::vector<JobRequest> requests) {
    tell(&Observer::jobs_added, log_.add(requests, workers_->now()));
    events_.emplace_back(Submitted{std::move(requests)});
}

bool Dispatcher::cancel(JobId job, std::string reason) {
    if (!is_unfinished(states()[job])) return false;
    if (!reason.empty()) reasons_to_cancel_[job] = std::move(reason);
    events_.emplace_back(Cancelled{job});
    return true;
}

std::string Dispatcher::take_reason_to_cancel(JobId job) {
    const auto entry = reasons_to_cancel_.extract(job);
    return entry ? entry.mapped() : "";
}

void Dispatcher::revive(JobId job) {
    log_.enter(job, JobState::queued);
    tell(&Observer::jobs_added, std::size_t{1});
    events_.emplace_back(Revived{job});
}

void Dispatcher::stop(const std::string& reason, Seconds longest_grace) {
    if (!std::exchange(is_stopping_, true)) {
        stop_reason_ = reason;
        tell(&Observer::stopping, reason);
    }
    events_.emplace_back(Interrupted{longest_grace});
}

void Dispatcher::record_as_interrupted() {
    for (const auto& [job, attempt] : attempts_) {
        record::AttemptRow attempt_row = attempt.row;
        record::JobRow job_row = log_.row_of(job);
        attempt_row.state = job_row.state = JobState::interrupted;
        attempt_row.end = workers_->now();
        recorder_->add_provisional(std::move(attempt_row));
        recorder_->add_provisional(std::move(job_row));
    }
}

void Dispatcher::note_time_limit() {
    if (stop_reason_.empty()) stop_reason_ = out_of_time;
}

void Dispatcher::run(const std::function<void()>& attend) {
    for (const SlotsOut& outage : workers_->outages()) on(outage);
    if (const auto grace = workers_->stop_request()) on(Signalled{*grace});
    for (;;) {
        if (workers_->now() >= attend_at_) {
            if (is_stopping_ && !events_.empty()) step();
            attend();
            look_for_stalls();
            attend_at_ = workers_->now() + attendance_period;
        }
        if (const auto fault = recorder_->fault(); fault && !is_stopping_) stop(*fault);
        while (!events_.empty() || workers_->now() >= wake_at_) step();
        const bool is_awaited = source_ != nullptr && source_->tend();
        if (!events_.empty()) continue;
        if (scheduler_.is_idle() && !is_awaited) break;
        const Time ask_at = is_awaited ? workers_->now() + pause_for_a_source : never;
        for (const TaskEvent& event : workers_->listen(std::min({wake_at_, attend_at_, ask_at}))) {
            std::visit([this](const auto& what) { on(what); }, event);
        }
    }
    log_.interrupt_those_between_attempts();
}

void Dispatcher::step() {
    now_ = workers_->now();
    wake_at_ = never;
    for (const Action& action : scheduler_.step(now_, std::exchange(events_, {}))) {
        std::visit([this](const auto& what) { act(what); }, action);
    }
    recorder_->flush();
}

void Dispatcher::on(const Reported& event) {
    const std::optional<record::RankId>& rank = tenants_[event.slot];
    if (!rank) return;
    if (!steps_.add(*rank, event)) {
        workers_->warn(fmt::format(
            "job \"{}\" reports new metrics past the run's limit of {} names, and they are dropped",
            jobs_->jobs[rank->job].name, StepLog::most_metric_names));
    }
    // A process that holds several slots says nothing of the speed of any one.
    Attempt& attempt = attempts_.at(rank->job);
    if (attempt.rank_at.back() + 1 == std::ssize(attempt.slots)) {
        if (auto paced = attempt.paces.add(static_cast<std::size_t>(rank->rank), event)) {
            events_.emplace_back(std::move(*paced));
        }
    }
    tell(&Observer::rank_reported, *rank, event);
}

void Dispatcher::on(const GpuUsed& event) {
    const record::UtilisationRow& row = event.row;
    recorder_->add(row);
    const Utilisation use{row.busy, row.memory,
                          std::isnan(row.compute) ? std::nullopt : std::optional(row.compute)};
    if (const auto& rank = tenants_[row.slot]) events_.emplace_back(Utilised{rank->job, use});
}

void Dispatcher::on(const RankEnded& event) {
    const std::optional<record::RankId> rank = std::exchange(tenants_[event.slot], std::nullopt);
    if (!rank) return;
    Attempt& attempt = attempts_.at(rank->job);
    attempt.last_exit = workers_->now();
    RankExit exit{0, event.exit.code, event.exit.time, event.exit.was_stopped, event.exit.was_lost};
    if (exit.was_lost) attempt.loss = event.exit.last_errors;
    if (exit.code != 0) attempt.unhappy_exits[rank->rank] = event.exit;
    if (exit.code != 0 && !exit.was_stopped && !exit.was_lost) {
        recorder_->check_folder();
        if (const auto fault = recorder_->fault()) {
            exit.was_lost = true;
            attempt.loss = *fault;
        }
    }
    const auto places = std::ranges::equal_range(attempt.rank_at, rank->rank);
    for (auto place = places.begin(); place != places.end(); ++place) {
        exit.rank = static_cast<std::size_t>(place - attempt.rank_at.begin());
        recorder_->add(record::PlacementRow{*rank, attempt.slots[exit.rank], exit.time, exit.code});
        events_.emplace_back(RankExited{rank->job, exit});
    }
}

void Dispatcher::on(const RankStalled& event) {
    const std::optional<record::RankId>& rank = tenants_[event.slot];
    if (!rank) return;
    Attempt& attempt = attempts_.at(rank->job);
    attempt.silent_slots.erase(event.slot);
    if (event.is_stalled) attempt.silent_slots.insert(event.slot);
}

/// Often only one rank speaks for the job, so all must be silent, and a rank's end is progress too.
void Dispatcher::look_for_stalls() {
    for (const auto& [job, attempt] : attempts_) {
        const auto is_silent = [&silent = attempt.silent_slots, this](SlotId slot) {
            return !tenants_[slot] || silent.contains(slot);
        };
        if (!attempt.silent_slots.empty() &&
            workers_->now() >= attempt.last_exit + attempt.stall_timeout &&
            std::ranges::all_of(attempt.slots, is_silent)) {
            events_.emplace_back(Stalled{job});
        }
    }
}

void Dispatcher::on(const SlotsOut& event) {
    if (!event.slots.empty()) set_aside(event.slots, event.reason);
    for (auto& [job, attempt] : attempts_) {
        if (std::ranges::find_first_of(attempt.slots, event.slots) != attempt.slots.end()) {
            attempt.loss = event.reason;
        }
    }
    if (event.ends_the_run) stop(event.reason);
    events_.emplace_back(SlotsLost{event.slots});
}

void Dispatcher::on(const Signalled& event) {
    stop("a signal came", event.longest_grace);
    attend_at_ = 0;
}

void Dispatcher::lose_rank(SlotId slot, const std::string& reason) {
    on(RankEnded{slot,
                 {.time = workers_->now(),
                  .code = exit_after_signal + SIGKILL,
                  .last_errors = reason,
                  .was_lost = true}});
}

void Dispatcher::set_aside(const Slots& slots, const std::string& reason) {
    for (const SlotId slot : slots) {
        record::SlotRow row = record::slot_row(model_->cluster, slot);
        row.fault = reason;
        recorder_->add(row);
    }
    tell(&Observer::slots_set_aside, slots, reason);
}

void Dispatcher::act(const StartAttempt& action) {
    std::vector<PlannedRank> ranks =
        plan_ranks(model_->cluster, *jobs_, setting_,
                   {action.job, action.attempt, log_.request_of(action.job).retries, action.slots,
                    workers_->port_of(action.slots.front()), action.scores,
                    log_.request_of(action.job).grace});
    Attempt attempt{.row = {.job = action.job,
                            .attempt = action.attempt,
                            .start = now_,
                            .slowdown = action.slowdown,
                            .locality_penalty = action.sensitivity.locality_penalty,
                            .placement_reason = action.reason},
                    .slots = action.slots,
                    .paces = {action.job, action.slots.size(), now_},
                    .stall_timeout = ranks.front().plan.stall_timeout};
    recorder_->add(attempt.row);
    for (std::int32_t rank = 0; const PlannedRank& planned : ranks) {
        const record::RankId id{action.job, action.attempt, rank++};
        tenants_[planned.slots.front()] = id;
        steps_.reset(planned.slots.front());
        for (const SlotId slot : planned.slots) {
            attempt.rank_at.push_back(id.rank);
            recorder_->add(record::PlacementRow{id, slot});
        }
    }
    const record::JobRow job = log_.enter(action.job, JobState::running);
    const record::AttemptRow& row =
        attempts_.emplace(action.job, std::move(attempt)).first->second.row;

    // Nothing runs that the record does not know of.
    const bool is_recorded = recorder_->flush();
    for (PlannedRank& planned : ranks) {
        if (is_recorded) {
            workers_->start_rank(planned.slots.front(), std::move(planned.plan),
                                 &planned == ranks.data(), log_.request_of(action.job).grace);
        } else {
            lose_rank(planned.slots.front(), recorder_->fault().value_or(""));
        }
    }
    if (!is_recorded) stop(recorder_->fault().value_or(""));
    workers_->read_meters_of(action.slots);
    tell(&Observer::attempt_started, job, row, action.slots);
}

void Dispatcher::act(const StopAttempt& action) {
    if (action.cause == StopCause::out_of_time) note_time_limit();
    const bool ends_the_leg =
        action.cause == StopCause::out_of_time || action.cause == StopCause::interrupted;
    if (record::AttemptRow& row = attempts_.at(action.job).row;
        ends_the_leg && std::isnan(row.end)) {
        // A file that is written from now on is evidence of a checkpoint.
        row.end = now_;
        recorder_->add_provisional(row);
    }
    for (const SlotId slot : action.slots) {
        if (tenants_[slot]) workers_->stop_rank(slot, action.grace);
    }
}

void Dispatcher::act(const AttemptEnded& action) {
    Attempt attempt = std::move(attempts_.extract(action.job).mapped());
    const JobSpec& job = jobs_->jobs[action.job];
    attempt.row.end = now_;
    attempt.close(action, model_->cluster, log_.request_of(action.job), job);
    if (std::string reason = take_reason_to_cancel(action.job);
        action.cause == StopCause::cancelled) {
        attempt.row.failure = std::move(reason);
    }
    recorder_->add(attempt.row);
    workers_->read_meters_of(attempt.slots);

    const auto unsaved = attempt.rank_that_may_not_have_saved();
    if (unsaved && (action.cause == StopCause::preempted || action.cause == StopCause::moved)) {
        workers_->warn(fmt::format(
            "job \"{}\" may not have saved its work when it was {}: rank {} ended with code {}; "
            "see {}{}",
            job.name, attempt.row.failure, *unsaved, attempt.unhappy_exits.at(*unsaved).code,
            setting_.folder
                .log_stem(job.folder(), attempt.row.attempt, static_cast<std::size_t>(*unsaved))
                .string(),
            record::log_ending::errors));
    }
    tell(&Observer::attempt_ended,
         log_.enter(action.job, action.will_retry ? JobState::queued : attempt.row.state),
         attempt.row);
}

void Dispatcher::act(const JobEnded& action) {
    if (states()[action.job] == action.state) return;
    std::string note = take_reason_to_cancel(action.job);
    if (const auto cause = action.blocked_by) {
        const JobState state = states()[*cause];
        note = fmt::format("it waited for \"{}\", which {}{}", jobs_->jobs[*cause].name,
                           state == JobState::failed ? "" : "was ", name_of(state));
    }
    tell(&Observer::job_dropped, log_.enter(action.job, action.state, std::move(note)));
}

void Dispatcher::act(const JobWaits& waits) {
    const Wait& action = waits.wait;
    std::string note = "too few of the slots that it needs are left";
    if (action.reason == WaitReason::held) {
        const Time release = action.until;
        note = fmt::format("held for a cleaner grid until {:%FT%TZ}",
                           fmt::gmtime(static_cast<std::time_t>(std::llround(release))));
    } else if (action.reason == WaitReason::out_of_time) {
        note = "it could neither finish nor checkpoint before the time limit";
    }
    if (action.reason != WaitReason::held && stop_reason_.empty()) {
        stop_reason_ = action.reason == WaitReason::out_of_time ? out_of_time : "slots were lost";
    }
    tell(&Observer::job_waits, log_.enter(action.job, JobState::queued, std::move(note)));
}

void Dispatcher::act(const SlotSetAside& action) {
    set_aside({action.slot}, "it kept failing jobs that then succeeded elsewhere");
}

void Dispatcher::act(const WakeAt& action) {
    wake_at_ = action.time;
}

void Dispatcher::act(const Rescored& action) {
    const std::string& job_class = model_->scores[action.job_class].name;
    recorder_->add(record::ScoreRow{action.slot, job_class, action.score,
                                    record::ScoreSource::learnt, now_, action.verdict});
    if (action.verdict != SlotVerdict::none) tell(&Observer::slot_changed, action, job_class);
}

void Dispatcher::act(const Classified& action) {
    const JobId first = log_.reclassify(action.kind, action.job_class);
    tell(&Observer::classified, jobs_->jobs[first].job_template->name,
         model_->scores[action.job_class].name, action.evidence);
}

}  // namespace berth::runtime
