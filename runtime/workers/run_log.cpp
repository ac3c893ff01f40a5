#include "runtime/workers/run_log.hpp"

#include <cmath>

namespace berth::runtime {

RunLog::RunLog(const record::RunFolder& folder, record::RunState* past) : recorder_(folder, past) {
    if (past == nullptr) return;
    close_what_was_left_open(*past);
    numbering_ = Renumbering(*past);
    earlier_metrics_ = past->metric_names;
}

void RunLog::close_what_was_left_open(record::RunState& past) {
    const Time end = past.last_moment;
    const auto close = [&](const record::Row& row) {
        amend(row);
        past.apply(row);
    };
    for (const record::JobHistory& job : past.jobs) {
        if (job.last_attempt && job.last_attempt->state == JobState::running) {
            record::AttemptRow attempt = *job.last_attempt;
            attempt.state = JobState::interrupted;
            attempt.end = end;
            close(attempt);
        }
        // The kill may have come between an attempt's last row and its job's.
        if (job.last_attempt && job.row.state == JobState::running) {
            record::JobRow row = job.row;
            row.state = job.last_attempt->state == JobState::succeeded ? JobState::succeeded
                                                                       : JobState::interrupted;
            close(row);
        }
    }
    for (record::RunRow leg : past.legs) {
        if (!std::isnan(leg.end)) continue;
        leg.state = record::LegState::interrupted;
        leg.end = end;
        leg.note = "It was killed.";
        close(leg);
    }
}

void RunLog::add(record::Row row) {
    numbering_.apply(row);
    amend(row);
}

void RunLog::amend(const record::Row& row) {
    recorder_.add(row);
    for (const auto& watcher : watchers_) watcher(row);
}

void RunLog::add_provisional(record::Row row) {
    numbering_.apply(row);
    recorder_.add(row);
}

}  // namespace berth::runtime
