#include "analysis/status/requeue.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/status/checkpoint_search.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

bool got_further(const record::JobHistory& job, const record::RunRow& leg,
                 CheckpointSearch& checkpoints) {
    const auto& attempt = job.last_attempt;
    if (!attempt || attempt->start < leg.start) return false;
    if (attempt->state == JobState::succeeded || attempt->state == JobState::failed) return true;
    if (job.is_replica) return true;
    return job.row.checkpoints != 0 &&
           (job.highest_step > job.highest_step_of_earlier_legs || checkpoints.finds_one_of(job));
}

/// Only the run's owner can raise a budget or free a disk.
bool needs_a_person(std::string_view note) {
    return note.find("the budget of") != std::string_view::npos ||
           note.find("cannot be written") != std::string_view::npos;
}

}  // namespace

std::string advice_on_requeueing(const RunStatus& status, const record::RunFolder& folder,
                                 std::size_t most_legs, bool was_preempted) {
    const auto& jobs = status.run.jobs;
    const auto left = static_cast<std::size_t>(std::ranges::count_if(
        jobs, [&](const record::JobHistory& job) { return status.waits(job); }));
    if (status.goes_on()) return "no: the run is still going.";
    const bool must_serve_on = status.run.command == record::RunKind::serve &&
                               status.leg.state != record::LegState::finished;
    if (left == 0 && !must_serve_on) return "no: no job is left.";
    if (needs_a_person(status.leg.note)) return "no: " + on_one_line(status.leg.note);
    if (status.run.legs.size() >= most_legs) {
        return fmt::format("no: the run has had {}.", counted(status.run.legs.size(), "leg"));
    }
    CheckpointSearch checkpoints(folder, status.leg);
    if (!was_preempted && std::ranges::none_of(jobs, [&](const record::JobHistory& job) {
            return got_further(job, status.leg, checkpoints);
        })) {
        return "no: in the last leg no job ended, and none that checkpoints saved a file or "
               "reached a later step; ask for more time, or have the jobs save in {job_dir}.";
    }
    if (must_serve_on) return "yes: the service was cut short.";
    return fmt::format("yes: {} left.", counted(left, "job"));
}

}  // namespace berth::analysis
