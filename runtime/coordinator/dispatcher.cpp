#include "runtime/coordinator/dispatcher.hpp"

#include <cmath>
#include <csignal>
#include <utility>

#include <fmt/format.h>

#include "policies/core/named.hpp"
#include "runtime/coordinator/describe.hpp"

namespace berth {
namespace {

/// As the `timeout` command exits.
constexpr int exit_timed_out = 124;

/// EX_TEMPFAIL, as the built-in training exits when it has saved.
constexpr int exit_try_again = 75;

}  // namespace

Dispatcher::Dispatcher(Crew& crew, Recorder& recorder, Observer& observer, const SpeedModel& model,
                       Policy policy, const JobList& jobs, std::vector<JobRequest> requests,
                       RunFolder folder)
    : crew_(&crew),
      recorder_(&recorder),
      observer_(&observer),
      model_(&model),
      jobs_(&jobs),
      requests_(requests),
      folder_(std::move(folder)),
      scheduler_(model, std::move(policy)),
      steps_(recorder, model.cluster.slots.size()),
      states_(jobs.jobs.size()),
      tenants_(model.cluster.slots.size()) {
    events_.emplace_back(Submitted{std::move(requests)});
    for (const JobId id : jobs.jobs.ids()) {
        enter_state(id, JobState::queued);
        for (const JobRange earlier : requests_[id].after) {
            recorder.add(DependencyRow{id, *earlier.begin(), id_at<JobId>(earlier.last - 1)});
        }
        const JobSpec& job = jobs.jobs[id];
        for (std::size_t i = 0; i < job.values.size(); ++i) {
            recorder.add(ParameterRow{id, job.recipe->parameters[i], job.values[i]});
        }
    }
}

IdVector<JobId, JobState> Dispatcher::run() {
    if (const auto grace = crew_->stop_request()) hear(Signalled{*grace});
    while (true) {
        now_ = crew_->now();
        if (!events_.empty() || now_ >= wake_at_) {
            wake_at_ = never;
            for (const Action& action : scheduler_.step(now_, std::exchange(events_, {}))) {
                std::visit([this](const auto& what) { act(what); }, action);
            }
            recorder_->flush();
            if (scheduler_.is_idle()) break;
        }
        for (const RankNews& news : crew_->listen(wake_at_)) {
            std::visit([this](const auto& what) { hear(what); }, news);
        }
    }
    for (const JobId job : displaced_) enter_state(job, JobState::interrupted);
    return states_;
}

void Dispatcher::hear(const Reported& news) {
    const RankId& rank = tenants_[news.slot];
    if (!steps_.add(rank, news)) {
        crew_->warn(fmt::format(
            "job \"{}\" reports new metrics past the run's limit of {} names, and they are dropped",
            jobs_->jobs[rank.job].name, StepLog::most_metric_names));
    }
    if (auto paced = attempts_.at(rank.job).paces.add(static_cast<std::size_t>(rank.rank), news)) {
        events_.emplace_back(std::move(*paced));
    }
    observer_->rank_reported(rank, news);
}

void Dispatcher::hear(const GpuUsed& news) {
    const UtilisationRow& row = news.row;
    recorder_->add(row);
    const Utilisation use{row.busy, row.memory,
                          std::isnan(row.compute) ? std::nullopt : std::optional(row.compute)};
    events_.emplace_back(Utilised{tenants_[row.slot].job, use});
}

void Dispatcher::hear(const RankEnded& news) {
    const RankId& rank = tenants_[news.slot];
    const RankExit exit{static_cast<std::size_t>(rank.rank), news.exit.code, news.exit.time,
                        news.exit.was_stopped};
    recorder_->add(PlacementRow{rank, news.slot, exit.time, exit.code});
    if (exit.code != 0) attempts_.at(rank.job).failed_ranks[exit.rank] = news.exit;
    events_.emplace_back(RankExited{rank.job, exit});
}

void Dispatcher::hear(const Signalled& news) {
    observer_->stopping();
    events_.emplace_back(Interrupted{news.longest_grace});
}

void Dispatcher::act(const StartAttempt& action) {
    const AttemptRow row{.job = action.job,
                         .attempt = action.attempt,
                         .start = now_,
                         .slowdown = action.slowdown,
                         .locality_penalty = action.nature.locality_penalty,
                         .placement_reason = action.reason};
    displaced_.erase(action.job);
    attempts_.emplace(action.job,
                      Attempt{row, action.slots, {action.job, action.slots.size(), now_}});
    recorder_->add(row);
    for (std::size_t rank = 0; rank < action.slots.size(); ++rank) {
        const SlotId slot = action.slots[rank];
        tenants_[slot] = {action.job, action.attempt, static_cast<std::int32_t>(rank)};
        recorder_->add(PlacementRow{tenants_[slot], slot});
        steps_.reset(slot);
    }
    const JobRow job = enter_state(action.job, JobState::running);
    recorder_->flush();  // nothing runs that the record does not know of

    std::vector<RankPlan> plans =
        plan_ranks(model_->cluster, *jobs_, folder_,
                   {action.job, action.attempt, requests_[action.job].retries, action.slots,
                    crew_->port_of(action.slots.front())});
    for (std::size_t rank = 0; rank < plans.size(); ++rank) {
        crew_->start_rank(action.slots[rank], std::move(plans[rank]), rank == 0);
    }
    crew_->read_meters_of(action.slots);
    observer_->attempt_started(job, row, action.slots);
}

void Dispatcher::act(const StopAttempt& action) {
    for (const SlotId slot : action.slots) crew_->stop_rank(slot, action.grace);
}

void Dispatcher::act(const AttemptEnded& action) {
    Attempt attempt = std::move(attempts_.extract(action.job).mapped());
    AttemptRow& row = attempt.row;
    row.end = now_;
    row.state = action.cause ? JobState::failed : JobState::succeeded;
    if (!action.cause) {
        row.exit_code = 0;
    } else if (action.first_failure) {
        blame(attempt, action.first_failure->rank);
    } else if (action.cause == StopCause::timed_out) {
        row.exit_code = exit_timed_out;
        row.failure = fmt::format("it ran past its timeout of {} s", requests_[action.job].timeout);
    } else {
        row.state = JobState::interrupted;
        if (action.will_retry) note_displacement(attempt, action.cause == StopCause::moved);
    }
    recorder_->add(row);
    crew_->read_meters_of(attempt.slots);
    observer_->attempt_ended(
        action.will_retry ? enter_state(action.job, JobState::queued) : row_of(action.job), row);
}

void Dispatcher::act(const JobEnded& action) {
    std::string note;
    if (const auto cause = action.blocked_by) {
        note = fmt::format(
            "it waited for \"{}\", which {}", jobs_->jobs[*cause].name,
            states_[*cause] == JobState::skipped ? "was skipped" : name_of(states_[*cause]));
    }
    observer_->job_ended(enter_state(action.job, action.state, std::move(note)));
}

void Dispatcher::act(const WakeAt& action) {
    wake_at_ = action.time;
}

void Dispatcher::act(const Rescored& action) {
    const std::string& job_class = model_->scores[action.job_class].name;
    recorder_->add(
        ScoreRow{action.slot, job_class, action.score, ScoreSource::learnt, now_, action.verdict});
    if (action.verdict != SlotVerdict::none) observer_->slot_changed(action, job_class);
}

/// A kind's jobs have consecutive ids, and the kinds are in the same order.
void Dispatcher::act(const Classified& action) {
    const auto members = std::ranges::equal_range(requests_, action.kind, {}, &JobRequest::kind);
    for (JobRequest& member : members) member.job_class = action.job_class;
    const auto first = id_at<JobId>(static_cast<std::size_t>(members.begin() - requests_.begin()));
    observer_->classified(jobs_->jobs[first].recipe->name, model_->scores[action.job_class].name,
                          action.evidence);
}

void Dispatcher::note_displacement(Attempt& attempt, bool was_moved) {
    AttemptRow& row = attempt.row;
    row.failure = was_moved ? "moved" : "preempted";
    displaced_.insert(row.job);
    for (const auto& [rank, exit] : attempt.failed_ranks) {
        if (exit.code == exit_after_signal + SIGTERM || exit.code == exit_try_again) continue;
        crew_->warn(fmt::format(
            "job \"{}\" may not have saved its work when it was {}: rank {} ended with code {}; "
            "see {}",
            jobs_->jobs[row.job].name, row.failure, rank, exit.code,
            folder_.log_stem(jobs_->jobs[row.job].folder(), row.attempt, rank).string() +
                log_ending::errors));
        return;
    }
}

void Dispatcher::blame(Attempt& attempt, std::size_t rank) const {
    AttemptRow& row = attempt.row;
    const ProcessExit& exit = attempt.failed_ranks.at(rank);
    row.exit_code = exit.code;
    row.failed_rank = static_cast<std::int32_t>(rank);
    row.failure = describe_failure(model_->cluster, rank, attempt.slots[rank], exit);
    row.log = RunFolder{}.log_stem(jobs_->jobs[row.job].folder(), row.attempt, rank).string() +
              log_ending::errors;
    row.log_tail = exit.last_errors;
}

JobRow Dispatcher::row_of(JobId job) const {
    const JobSpec& spec = jobs_->jobs[job];
    const JobRequest& request = requests_[job];
    return {.job = job,
            .name = spec.name,
            .sweep = spec.values.empty() ? "" : spec.recipe->name,
            .command = spec.command_text(),
            .ranks = static_cast<std::int32_t>(request.demand.ranks),
            .job_class = model_->scores[request.job_class].name,
            .state = states_[job],
            .shape = request.demand.shape,
            .pool = request.demand.pool,
            .priority = request.priority,
            .estimate = request.estimate.value_or(unknown),
            .checkpoints = request.checkpoints ? 1 : 0};
}

JobRow Dispatcher::enter_state(JobId job, JobState state, std::string note) {
    states_[job] = state;
    JobRow row = row_of(job);
    row.note = std::move(note);
    recorder_->add(row);
    return row;
}

}  // namespace berth
