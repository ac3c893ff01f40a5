#include "runtime/engine/job_log.hpp"

#include <algorithm>

#include "runtime/jobs/job_secrets.hpp"

namespace berth::runtime {

std::size_t JobLog::add(std::span<const JobRequest> requests, Time now) {
    const JobRange added{requests_.size(), requests_.size() + requests.size()};
    std::size_t queued = 0;
    for (const JobRequest& request : requests) {
        const JobId id = requests_.add(request);
        submitted_.add(now);
        states_.add(request.past.outcome.value_or(JobState::queued));
        const JobSpec& job = jobs_->jobs[id];
        const bool is_new = recorder_->numbering().add_job(job.name);
        if (request.past.outcome) continue;
        enter(id, JobState::queued);
        ++queued;
        if (!is_new) continue;
        const std::vector<std::string> values = public_values(job);
        for (std::size_t i = 0; i < values.size(); ++i) {
            recorder_->add(record::ParameterRow{id, job.job_template->parameters[i], values[i]});
        }
    }
    // A job may wait for a later one, which must have its number first.
    for (const JobId id : added) {
        for (const JobRange awaited : requests_[id].after) {
            for (const JobRange part : recorder_->numbering().unbroken_parts(awaited)) {
                recorder_->add(
                    record::DependencyRow{id, *part.begin(), id_at<JobId>(part.last - 1)});
            }
        }
    }
    return queued;
}

record::JobRow JobLog::enter(JobId job, JobState state, std::string note) {
    if (state != JobState::queued) between_attempts_.erase(job);
    if (state == JobState::queued && states_[job] == JobState::running) {
        between_attempts_.insert(job);
    }
    states_[job] = state;
    record::JobRow row = row_of(job);
    row.note = std::move(note);
    recorder_->add(row);
    return row;
}

void JobLog::interrupt_those_between_attempts() {
    while (!between_attempts_.empty()) enter(*between_attempts_.begin(), JobState::interrupted);
}

/// A kind's jobs have consecutive ids, and the kinds are in the same order.
JobId JobLog::reclassify(KindId kind, ClassId job_class) {
    const auto members = std::ranges::equal_range(requests_, kind, {}, &JobRequest::kind);
    for (JobRequest& member : members) member.job_class = job_class;
    return id_at<JobId>(static_cast<std::size_t>(members.begin() - requests_.begin()));
}

record::JobRow JobLog::row_of(JobId job) const {
    const JobSpec& spec = jobs_->jobs[job];
    const JobRequest& request = requests_[job];
    return {
        .job = job,
        .name = spec.name,
        .sweep = spec.values.empty() && !spec.is_numbered ? "" : spec.job_template->name,
        .command = spec.command_text(),
        .ranks = static_cast<std::int32_t>(request.demand.slots / request.demand.slots_per_rank),
        .job_class = (*scores_)[request.job_class].name,
        .state = states_[job],
        .shape = request.demand.shape,
        .pool = request.demand.pool,
        .priority = request.priority,
        .estimate = request.estimate.value_or(unknown),
        .checkpoints = request.checkpoints ? 1 : 0,
        .slots = static_cast<std::int32_t>(request.demand.slots),
        .deadline = request.deadline == never ? unknown : submitted_[job] + request.deadline,
        .folder = spec.folder()};
}

}  // namespace berth::runtime
