#include "record/state/closing.hpp"

#include <cmath>
#include <optional>
#include <utility>

namespace berth::record {
namespace {

std::optional<AttemptRow> closed_attempt(const JobHistory& job, Time last_moment) {
    if (!job.last_attempt || job.last_attempt->state != JobState::running) return std::nullopt;
    AttemptRow attempt = *job.last_attempt;
    attempt.state = JobState::interrupted;
    attempt.end_reason = EndReason::interrupted;
    // Formats 1 and 2 give a running attempt an end once it is asked to stop, and it is priced so.
    if (std::isnan(attempt.end)) attempt.end = last_moment;
    return attempt;
}

/// After SIGTERM a job's row says `interrupted` in advance, and its attempt may then end otherwise.
bool was_interrupted_in_advance(const JobHistory& job, const RunRow* leg) {
    if (leg == nullptr || !job.last_attempt || !job.ran_in_last_leg()) return false;
    switch (job.last_attempt->state) {
        case JobState::succeeded: return true;
        case JobState::failed: return job.row.failures < job.failures_in_last_leg;
        // A paused trial may have been queued again, and interrupted only when the leg ended.
        case JobState::cancelled: return !(job.last_attempt->end < leg->end);
        default: return false;
    }
}

std::optional<JobRow> closed_job(const JobHistory& job, const RunRow* leg) {
    const bool is_behind =
        job.row.state == JobState::running ||
        (job.row.state == JobState::interrupted && was_interrupted_in_advance(job, leg));
    if (!is_behind) return std::nullopt;
    const JobState outcome = job.last_attempt ? job.last_attempt->state : JobState::interrupted;
    const bool is_final = outcome == JobState::succeeded || outcome == JobState::cancelled;
    JobRow row = job.row;
    row.state = is_final ? outcome : JobState::interrupted;
    if (outcome == JobState::failed) ++row.failures;
    return row;
}

TrialState trial_state_after_cancel(const JobHistory& job) {
    const bool was_running = job.last_attempt && job.last_attempt->state == JobState::cancelled;
    switch (was_running ? job.last_attempt->end_reason : EndReason::none) {
        case EndReason::cancelled: return TrialState::cancelled;
        case EndReason::failed: return TrialState::failed;
        case EndReason::stopped: return TrialState::stopped;
        default: return job.row.checkpoints != 0 ? TrialState::paused : TrialState::stopped;
    }
}

std::optional<TrialRow> closed_trial(const TrialHistory& trial, const JobHistory& job,
                                     JobState job_state) {
    TrialRow row = trial.row;
    const bool was_halted = row.state == TrialState::paused || row.state == TrialState::stopped;
    // A trial that is being halted may yet finish.
    const bool finished_anyway = was_halted && job_state == JobState::succeeded;
    if (row.state != TrialState::running && !finished_anyway) {
        return std::nullopt;
    }
    // A running trial's row is written less often than its curve.
    if (!trial.curve.empty() &&
        (std::isnan(row.value) || trial.curve.back().progress > row.progress)) {
        row.value = trial.curve.back().value;
        row.progress = trial.curve.back().progress;
    }
    switch (job_state) {
        case JobState::succeeded:
            row.state = std::isfinite(row.value) ? TrialState::finished : TrialState::silent;
            return row;
        case JobState::failed: row.state = TrialState::failed; return row;
        case JobState::cancelled: row.state = trial_state_after_cancel(job); return row;
        case JobState::skipped: row.state = TrialState::stopped; return row;
        default: return std::nullopt;
    }
}

}  // namespace

std::vector<Row> closing_rows(const RunState& run) {
    std::vector<Row> rows;
    const auto keep = [&](auto revision) {
        if (revision) rows.emplace_back(std::move(*revision));
    };
    for (const JobHistory& job : run.jobs) {
        keep(closed_attempt(job, run.last_moment));
        std::optional<JobRow> closed = closed_job(job, run.last_leg());
        const JobState state = closed ? closed->state : job.row.state;
        keep(std::move(closed));
        if (run.study) keep(closed_trial(run.study->trials.at(job.row.job), job, state));
    }
    for (RunRow leg : run.legs) {
        if (!std::isnan(leg.end)) continue;
        leg.state = LegState::interrupted;
        leg.end = run.last_moment;
        leg.stop_reason = StopReason::killed;
        leg.note = "It was killed.";
        rows.emplace_back(std::move(leg));
    }
    return rows;
}

void close_in_memory(RunState& run) {
    for (const Row& row : closing_rows(run)) run.apply(row);
}

}  // namespace berth::record
