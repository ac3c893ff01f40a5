#include "analysis/status/requeue.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/status/checkpoint_search.hpp"
#include "base/text.hpp"
#include "policies/batch/requeue.hpp"

namespace berth::analysis {
namespace {

bool any_job_got_further(const RunStatus& status, const record::RunFolder& folder) {
    CheckpointSearch checkpoints(folder, status.leg);
    return std::ranges::any_of(status.run.jobs, [&](const record::JobHistory& job) {
        if (!job.last_attempt || !job.ran_in_last_leg()) return false;
        return got_further({job.last_attempt->state, job.is_replica, job.row.checkpoints != 0,
                            job.highest_step > job.highest_step_of_earlier_legs},
                           [&] { return checkpoints.finds_one_of(job); });
    });
}

std::string reason_for(RequeueVerdict verdict, const StoppedRun& run, const record::RunRow& leg) {
    switch (verdict) {
        case RequeueVerdict::still_going: return "the run is still going.";
        case RequeueVerdict::nothing_left: return "no job is left.";
        case RequeueVerdict::needs_its_owner: return on_one_line(leg.note);
        case RequeueVerdict::too_many_legs:
            return fmt::format("the run has had {}.", counted(run.legs, "leg"));
        case RequeueVerdict::no_progress:
            return "in the last leg no job ended, and none that checkpoints saved a file or "
                   "reached a later step; ask for more time, or have the jobs save in {job_dir}.";
        case RequeueVerdict::serve_on: return "the service was cut short.";
        case RequeueVerdict::jobs_left: break;
    }
    return fmt::format("{} left.", counted(run.jobs_left, "job"));
}

}  // namespace

std::string advice_on_requeueing(const RunStatus& status, const record::RunFolder& folder,
                                 std::size_t most_legs, bool was_preempted) {
    const record::RunRow& leg = status.leg;
    const StoppedRun run{
        .is_live = status.goes_on(),
        .jobs_left = status.count(JobState::queued) + status.count(JobState::interrupted),
        .must_serve_on =
            status.run.command == record::RunKind::serve && leg.state != record::LegState::finished,
        .needs_its_owner = leg.stop_reason == record::StopReason::budget ||
                           leg.stop_reason == record::StopReason::unwritable,
        .legs = status.run.legs.size(),
        .most_legs = most_legs,
        .was_preempted = was_preempted};
    const RequeueVerdict verdict =
        decide_requeue(run, [&] { return any_job_got_further(status, folder); });
    return (requeues(verdict) ? "yes: " : "no: ") + reason_for(verdict, run, leg);
}

}  // namespace berth::analysis
