#include "runtime/engine/job_log.hpp"

#include "runtime/jobs/job_secrets.hpp"

namespace berth::runtime {
namespace {

record::WaitRow wait_row(const Wait& wait) {
    return {.job = wait.job,
            .reason = wait.reason,
            .other_job = wait.other ? static_cast<std::int32_t>(*wait.other) : no_number,
            .until = wait.until == never ? unknown : wait.until,
            .free_slots = static_cast<std::int32_t>(wait.free_slots)};
}

}  // namespace

std::size_t JobLog::add(std::span<const JobRequest> requests) {
    const JobRange added{jobs_->size() - requests.size(), jobs_->size()};
    std::size_t queued = 0;
    for (const JobId id : added) {
        const Job& job = (*jobs_)[id];
        if (!job.is_unfinished()) continue;
        log_->add(row_of(id));
        ++queued;
        if (index_of(id) < jobs_->recorded_jobs()) continue;
        const std::vector<std::string> values = public_values(job.spec);
        for (std::size_t i = 0; i < values.size(); ++i) {
            log_->add(record::ParameterRow{id, job.spec.job_template->parameters[i], values[i]});
        }
    }
    // A job may wait for a later one, which must be in the record first.
    for (const JobId id : added) {
        for (const Prerequisite& awaited : requests[index_of(id) - added.first].after) {
            log_->add(record::DependencyRow{
                .job = id,
                .first = *awaited.begin(),
                .last = id_at<JobId>(awaited.last - 1),
                .any_outcome = awaited.until == Prerequisite::Until::ended ? 1 : 0});
        }
    }
    return queued;
}

record::JobRow JobLog::enter(JobId job, JobState state, std::string note) {
    const JobState before = (*jobs_)[job].state;
    if (state != JobState::queued) {
        between_attempts_.erase(job);
        waits_.erase(job);
    } else if (before != JobState::queued) {
        if (before == JobState::running) between_attempts_.insert(job);
        log_->add(wait_row({job}));  // the reason of an earlier wait no longer holds
    }
    jobs_->set_state(job, state);
    record::JobRow row = row_of(job);
    if (state == JobState::running) {
        running_[job] = {row.command, row.folder};
    } else {
        running_.erase(job);
    }
    row.note = std::move(note);
    log_->add(row);
    return row;
}

void JobLog::interrupt_those_between_attempts() {
    while (!between_attempts_.empty()) enter(*between_attempts_.begin(), JobState::interrupted);
}

void JobLog::add_waits(const std::vector<Wait>& waits) {
    std::map<JobId, Wait> before = std::exchange(waits_, {});
    for (const Wait& wait : waits) {
        const auto known = before.extract(wait.job);
        if (!known || known.mapped() != wait) log_->add(wait_row(wait));
        waits_[wait.job] = wait;
    }
    for (const auto& [job, wait] : before) log_->add(wait_row({job}));
}

record::JobRow JobLog::row_of(JobId id) const {
    const Job& job = (*jobs_)[id];
    const JobSpec& spec = job.spec;
    const JobRequest& request = jobs_->request_of(id);
    const std::uint64_t ram = spec.job_template->needs.ram_bytes;
    const auto known = running_.find(id);
    Texts texts =
        known != running_.end() ? known->second : Texts{spec.command_text(), spec.folder()};
    return {.job = id,
            .name = spec.name,
            .sweep = spec.values.empty() && !spec.is_numbered ? "" : spec.job_template->name,
            .command = std::move(texts.command),
            .ranks = static_cast<std::int32_t>(spec.job_template->ranks),
            .job_class = (*scores_)[request.job_class].name,
            .state = job.state,
            .shape = request.demand.shape,
            .pool = request.demand.pool,
            .priority = request.priority,
            .estimate = job.estimate.value_or(unknown),
            .checkpoints = request.checkpoints ? 1 : 0,
            .slots = static_cast<std::int32_t>(request.demand.slots),
            .deadline = job.deadline == never ? unknown : job.deadline,
            .folder = std::move(texts.folder),
            .failures = job.failures,
            .fingerprint = jobs_->kinds()[job.kind].fingerprint,
            .first_attempt = job.first_attempt,
            .max_parallel = request.max_parallel > 0
                                ? static_cast<std::int32_t>(request.max_parallel)
                                : no_number,
            .ram_bytes = ram > 0 ? static_cast<double>(ram) : unknown,
            .fraction = request.demand.fraction,
            .reserved_gpu_bytes = request.demand.gpu_bytes,
            .share = request.demand.shares ? 1 : 0};
}

}  // namespace berth::runtime
