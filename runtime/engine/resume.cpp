#include "runtime/engine/resume.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/environment.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "record/secrets/secrets.hpp"
#include "runtime/devices/visible_gpus.hpp"
#include "runtime/engine/stale_jobs.hpp"
#include "runtime/jobs/job_secrets.hpp"

namespace berth::runtime {
namespace {

bool came_to_nothing(const record::JobRow& job) {
    return job.state == JobState::failed || job.state == JobState::cancelled;
}

/// As in: "a", "b", "c" and 4 more.
std::string some_names(const JobTable& jobs, const std::vector<JobId>& ids) {
    constexpr std::size_t most_named = 5;
    std::vector<std::string> names;
    for (const JobId id : std::span(ids).first(std::min(ids.size(), most_named))) {
        names.push_back(in_quotes(jobs[id].spec.name));
    }
    return fmt::format(
        "{}{}", fmt::join(names, ", "),
        ids.size() > most_named ? fmt::format(" and {} more", ids.size() - most_named) : "");
}

/// Queues again the jobs that succeeded before something that they come after, and returns them.
std::vector<JobId> queue_stale_jobs(JobTable& jobs, const record::RunState& past) {
    std::vector<JobId> to_run;
    for (const JobId id : jobs.ids()) {
        if (jobs[id].is_unfinished()) to_run.push_back(id);
    }
    const IdVector<JobId, bool> is_doomed = doomed_jobs(jobs);
    const std::vector<JobId> stale = stale_jobs(jobs, to_run, [&](JobId id) {
        // A job that had succeeded loses its results even if it is now skipped.
        return !is_doomed[id] ||
               (past.jobs.has(id) && past.jobs[id].row.state == JobState::succeeded);
    });
    for (const JobId id : stale) jobs.start_over(id);
    return stale;
}

}  // namespace

JobSpec with_earlier_name(JobSpec job, const JobTable& jobs) {
    if (jobs.recorded_jobs() == 0 || job.values.empty() || jobs.has_had(job.name)) return job;
    if (std::string name = unmasked_name(job); jobs.has_had(name) && jobs.find(name) == nullptr) {
        job.name = std::move(name);
    }
    return job;
}

bool has_changed(const record::JobRow& earlier, const JobTable& jobs) {
    const Job& job = jobs[earlier.job];
    // Of a job from before fingerprints, the record has only the command.
    return earlier.fingerprint.empty() ? job.spec.command_text() != record::masked(earlier.command)
                                       : earlier.fingerprint != jobs.kinds()[job.kind].fingerprint;
}

std::vector<Notice> settle_earlier_jobs(JobTable& jobs, const record::RunState& past,
                                        const ResumeOptions& options) {
    if (past.jobs.empty()) return {};
    jobs.identify();
    std::vector<JobId> changed;
    for (const record::JobHistory& earlier : past.jobs) {
        const record::JobRow& row = earlier.row;
        // A skipped job is looked at afresh, since what it waited for may now be run.
        if (!jobs[row.job].is_given() ||
            (row.state != JobState::succeeded && !came_to_nothing(row))) {
            continue;
        }
        const bool differs = !jobs[row.job].spec.is_numbered && has_changed(row, jobs);
        const bool runs_again =
            (differs && options.reruns_changed) || (came_to_nothing(row) && options.retries_failed);
        if (runs_again && row.state == JobState::succeeded) {
            jobs.start_over(row.job);
        } else if (runs_again) {
            jobs.set_failures(row.job, 0);
        } else {
            jobs.set_state(row.job, row.state);
            if (differs) changed.push_back(row.job);
        }
    }

    std::vector<Notice> notices;
    if (const std::vector<JobId> stale = queue_stale_jobs(jobs, past); !stale.empty()) {
        notices.push_back({fmt::format("{} will run again, after new or repeated jobs: {}",
                                       counted(stale.size(), "job"), some_names(jobs, stale))});
    }
    std::erase_if(changed, [&](JobId id) { return jobs[id].is_unfinished(); });
    if (!changed.empty()) {
        notices.push_back(warning(
            fmt::format("the command or the settings have changed for {} that ended in an earlier "
                        "leg: {}; the old results stand, unless you add --rerun-changed",
                        counted(changed.size(), "job"), some_names(jobs, changed))));
    }
    return notices;
}

std::vector<record::JobRow> rows_of_jobs_taken_out(const JobTable& jobs,
                                                   const record::RunState& past) {
    std::vector<record::JobRow> rows;
    for (const record::JobHistory& job : past.jobs) {
        if (!is_left_to_run(job.row.state) || jobs[job.row.job].is_given()) continue;
        record::JobRow& row = rows.emplace_back(job.row);
        row.state = job.is_replica ? JobState::cancelled : JobState::skipped;
        row.note = job.is_replica ? "it ended with its leg, and the service makes new replicas"
                                  : "it is no longer in the job file";
    }
    return rows;
}

std::vector<Superseded> superseded_attempts(const JobTable& jobs, const record::RunState& past) {
    std::vector<Superseded> attempts;
    for (const record::JobHistory& job : past.jobs) {
        const auto& attempt = job.last_attempt;
        if (attempt && attempt->state == JobState::succeeded && jobs[job.row.job].is_unfinished()) {
            attempts.push_back({job.row.folder, attempt->attempt});
        }
    }
    return attempts;
}

void move_aside(const std::vector<Superseded>& attempts, const record::RunFolder& folder) {
    for (const auto& [job_folder, attempt] : attempts) {
        const std::filesystem::path old = folder.job_dir(job_folder);
        const std::filesystem::path aside =
            folder.job_dir(".superseded") / job_folder / fmt::format("attempt-{}", attempt);
        if (!exists(old) || exists(aside)) {
            continue;  // the job left nothing, or an earlier leg moved it
        }
        create_directories(aside.parent_path());
        rename(old, aside);
    }
}

void require_gpus_again(const JobTable& jobs, const record::RunState& past,
                        const Cluster& cluster) {
    if (past.slots.empty() || cluster.has_gpus() || current_environment().contains(cuda_devices)) {
        return;
    }
    const LegId last = std::prev(past.slots.end())->leg;
    const auto had_a_gpu = [&](const record::SlotRow& slot) {
        return slot.leg == last && slot.is_gpu();
    };
    if (std::ranges::none_of(past.slots, had_a_gpu)) return;
    for (const record::JobHistory& earlier : past.jobs) {
        const Job& job = jobs[earlier.row.job];
        if (!job.is_given() || !is_left_to_run(earlier.row.state) ||
            job.spec.job_template->needs.device) {
            continue;
        }
        job.spec.job_template->reject(
            fmt::format("would go on with CPUs, although the run's last leg had GPUs; resume it "
                        "where there are some, or set {}=-1 if that is meant",
                        cuda_devices));
    }
}

}  // namespace berth::runtime
