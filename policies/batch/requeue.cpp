#include "policies/batch/requeue.hpp"

namespace berth {

RequeueVerdict decide_requeue(const StoppedRun& run,
                              const std::function<bool()>& any_job_got_further) {
    if (run.is_live) return RequeueVerdict::still_going;
    if (run.jobs_left == 0 && !run.must_serve_on) return RequeueVerdict::nothing_left;
    if (run.needs_its_owner) return RequeueVerdict::needs_its_owner;
    if (run.legs >= run.most_legs) return RequeueVerdict::too_many_legs;
    if (!run.was_preempted && !any_job_got_further()) return RequeueVerdict::no_progress;
    return run.must_serve_on ? RequeueVerdict::serve_on : RequeueVerdict::jobs_left;
}

bool got_further(const AttemptProgress& attempt, const std::function<bool()>& saved_a_file) {
    if (attempt.outcome == JobState::succeeded || attempt.outcome == JobState::failed) return true;
    if (attempt.is_replica) return true;
    return attempt.checkpoints && (attempt.reached_a_later_step || saved_a_file());
}

}  // namespace berth
