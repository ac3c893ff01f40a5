#include "analysis/status/awaited_jobs.hpp"

#include <algorithm>

namespace berth::analysis {
namespace {

bool has_left_the_job_file(const record::JobHistory& job) {
    return job.row.state == JobState::skipped && job.after.empty();
}

std::set<JobId> stranded_jobs(const record::RunState& run) {
    std::set<JobId> stranded;
    for (const auto& [job, wait] : run.waits) {
        const bool is_parked =
            wait.reason == WaitReason::out_of_time || wait.reason == WaitReason::slots_lost;
        if (is_parked && run.jobs[job].row.state == JobState::queued) stranded.insert(job);
    }
    for (const record::JobHistory& job : run.jobs) {
        if (job.row.state == JobState::interrupted) stranded.insert(job.row.job);
    }
    const auto holds_one = [&](JobRange range) {
        const auto next = stranded.lower_bound(*range.begin());
        return next != stranded.end() && index_of(*next) < range.last;
    };
    for (std::size_t known = 0; std::exchange(known, stranded.size()) != stranded.size();) {
        for (const record::JobHistory& job : run.jobs) {
            if (job.row.state == JobState::queued && std::ranges::any_of(job.after, holds_one)) {
                stranded.insert(job.row.job);
            }
        }
    }
    return stranded;
}

}  // namespace

JobEnds::JobEnds(const record::RunState& run, Phase phase) : run_(&run), phase_(phase) {
    // A leg that is stopping calls its jobs interrupted in advance, and they may yet succeed.
    if (phase == Phase::running) stranded_ = stranded_jobs(run);
}

bool JobEnds::has_ended(JobId job) const {
    const JobState state = run_->jobs[job].row.state;
    return phase_ >= Phase::finished || stranded_.contains(job) || berth::has_ended(state);
}

std::string JobEnds::reason_of(JobId job) const {
    const record::JobHistory& history = run_->jobs[job];
    if (!history.row.note.empty()) return history.row.note;
    if (history.row.state == JobState::succeeded) return "";
    if (is_left_to_run(history.row.state) && phase_ >= Phase::finished) {
        return run_->last_leg()->note.empty() ? "the run has ended"
                                              : "the run has ended. " + run_->last_leg()->note;
    }
    if (history.row.state == JobState::queued) return "it is left for the run's next leg";
    return history.last_attempt ? history.last_attempt->failure : "";
}

std::vector<JobId> awaited_jobs(const record::RunState& run,
                                const std::vector<std::string>& names) {
    std::vector<JobId> awaited;
    const auto counts = [&](JobId job) { return !has_left_the_job_file(run.jobs[job]); };
    for (const JobId job : names.empty() ? run.jobs.ids() : JobRange{}) {
        if (counts(job)) awaited.push_back(job);
    }
    for (const std::string& name : names) {
        const std::vector<JobId> named = jobs_named(run, name);
        // A later job may have taken the name of one that had left the job file.
        if (run.jobs[named.back()].row.name == name || std::ranges::none_of(named, counts)) {
            awaited.push_back(named.back());
        } else {
            std::ranges::copy_if(named, std::back_inserter(awaited), counts);
        }
    }
    std::ranges::sort(awaited);
    awaited.erase(std::ranges::unique(awaited).begin(), awaited.end());
    return awaited;
}

}  // namespace berth::analysis
