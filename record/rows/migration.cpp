#include "record/rows/migration.hpp"

#include <utility>

namespace berth::record {
namespace {

StopReason stop_reason_in(std::string_view note) {
    constexpr auto signs = std::to_array<std::pair<std::string_view, StopReason>>({
        {"cannot be written", StopReason::unwritable},
        {"because the budget of", StopReason::budget},
        {"because a signal came", StopReason::signal},
        {"because it was asked to drain", StopReason::drain},
        {"because the time limit was near", StopReason::time_limit},
        {"It was killed", StopReason::killed},
        {"because", StopReason::slots_lost},
    });
    for (const auto& [sign, reason] : signs) {
        if (note.find(sign) != std::string_view::npos) return reason;
    }
    return StopReason::none;
}

EndReason end_reason_in(const AttemptRow& attempt) {
    const std::string_view failure = attempt.failure;
    if (attempt.state == JobState::failed) {
        if (failure.starts_with("it ran past")) return EndReason::timed_out;
        return failure.starts_with("it hung") ? EndReason::stalled : EndReason::rank_failed;
    }
    if (failure == "out of time") return EndReason::out_of_time;
    // As in "moved" and "lost: ...", or else as its state is named.
    const std::string_view word = failure.substr(0, failure.find(':'));
    return from_name<EndReason>(word.empty() ? name_of(attempt.state) : word)
        .value_or(EndReason::none);
}

}  // namespace

void RowMigration::apply(Row& row) {
    if (auto* leg = std::get_if<RunRow>(&row)) migrate(*leg);
    if (auto* job = std::get_if<JobRow>(&row)) migrate(*job);
    if (auto* attempt = std::get_if<AttemptRow>(&row)) migrate(*attempt);
    if (std::holds_alternative<StudyRow>(row)) command_ = RunKind::tune;
    if (std::holds_alternative<ServiceRow>(row)) command_ = RunKind::serve;
}

void RowMigration::migrate(RunRow& row) const {
    row.stop_reason = stop_reason_in(row.note);
    row.command = command_;
    row.old_format = 1;
}

void RowMigration::migrate(JobRow& row) {
    Job& job = jobs_[row.job];
    // Only --retry-failed queues a job that has failed, and it gives the job all its retries.
    if (job.state == JobState::failed && row.state == JobState::queued) job.failures = 0;
    job.state = row.state;
    // A job that is still running was recorded before its last attempt failed.
    const bool is_behind = row.state == JobState::running && job.failures > 0 &&
                           job.last_failed_attempt == job.attempt;
    row.failures = job.failures - (is_behind ? 1 : 0);
}

void RowMigration::migrate(AttemptRow& row) {
    Job& job = jobs_[row.job];
    if (std::exchange(job.attempt, row.attempt) != row.attempt) job.stop_time = unknown;
    if (row.state == JobState::running) job.stop_time = row.end;
    if (row.state == JobState::failed && row.attempt > job.last_failed_attempt) {
        job.last_failed_attempt = row.attempt;
        ++job.failures;
    }
    row.stop_time = job.stop_time;
    row.end_reason = end_reason_in(row);
}

}  // namespace berth::record
