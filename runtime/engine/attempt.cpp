#include "runtime/engine/attempt.hpp"

#include <fmt/format.h>

#include "record/folder/run_folder.hpp"
#include "runtime/engine/describe_failure.hpp"
#include "runtime/jobs/job_secrets.hpp"

namespace berth::runtime {
namespace {

/// As the `timeout` command exits.
constexpr int exit_timed_out = 124;

void blame(Attempt& attempt, std::size_t place, const Cluster& cluster, const JobSpec& job) {
    record::AttemptRow& row = attempt.row;
    row.failed_rank = attempt.rank_at[place];
    const auto rank = static_cast<std::size_t>(row.failed_rank);
    const ProcessExit& exit = attempt.unhappy_exits.at(row.failed_rank);
    row.exit_code = exit.code;
    row.failure = describe_failure(cluster, rank, attempt.slots[place], exit);
    row.log = record::RunFolder{}.log_stem(job.folder(), row.attempt, rank).string() +
              record::log_ending::errors;
    row.log_tail = masked_output(job, exit.last_errors);
}

}  // namespace

void Attempt::close(const AttemptEnded& ended, const Cluster& cluster, const JobRequest& request,
                    const JobSpec& job) {
    row.state = outcome_of(ended.cause);
    if (!ended.cause) {
        row.exit_code = 0;
        return;
    }
    switch (*ended.cause) {
        case StopCause::rank_failed:
            blame(*this, ended.first_failure.value_or(RankExit{}).rank, cluster, job);
            break;
        case StopCause::timed_out:
            row.exit_code = exit_timed_out;
            row.failure = fmt::format("it ran past its timeout of {} s", request.timeout);
            break;
        case StopCause::stalled:
            row.exit_code = exit_timed_out;
            row.failure = "it hung, with no output and no report for its stall_timeout";
            break;
        case StopCause::out_of_time: row.failure = "out of time"; break;
        case StopCause::lost: row.failure = "lost: " + loss; break;
        case StopCause::preempted: row.failure = "preempted"; break;
        case StopCause::moved: row.failure = "moved"; break;
        case StopCause::interrupted:
        case StopCause::cancelled: break;
    }
}

std::optional<std::int32_t> Attempt::rank_that_may_not_have_saved() const {
    for (const auto& [rank, exit] : unhappy_exits) {
        if (!is_a_clean_stop(exit.code)) return rank;
    }
    return std::nullopt;
}

}  // namespace berth::runtime
