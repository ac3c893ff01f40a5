#include "policies/scheduling/job_sizes.hpp"

#include <algorithm>
#include <cmath>

namespace berth {

JobSizes::JobSizes(const JobStates& job_states, const Estimates& estimates,
                   std::span<const JobId> waiting, Time now)
    : job_states_(&job_states),
      estimates_(&estimates),
      now_(now),
      typical_(estimates.typical_length()) {
    Seconds sum = 0;
    double count = 0;
    const auto take_in = [&](JobId id) {
        const std::optional<Seconds> length = estimates.length_of(job_states.jobs[id]);
        sum += length.value_or(0);
        count += length ? 1 : 0;
    };
    std::ranges::for_each(waiting, take_in);
    std::ranges::for_each(job_states.holders, take_in);
    if (count > 0) typical_ = sum / count;
}

/// A job that has outrun its length is expected to go on for as long as it has outrun it.
SizedJob JobSizes::of(JobId id) const {
    constexpr Seconds least_work = 1e-3;
    const JobProgress& job = job_states_->jobs[id];
    const std::optional<Seconds> length = estimates_->length_of(job);
    const Seconds done = job.is_leaving && !job.request.checkpoints ? 0 : job.work_at(now_);
    const Seconds left = length ? std::abs(*length - done) : std::max(typical_ - done, done);
    return {id, std::max(left, least_work), length.has_value()};
}

Seconds JobSizes::time_left_of(JobId id) const {
    const JobProgress& job = job_states_->jobs[id];
    if (job.request.is_standing) return seconds_per_year;
    return of(id).work * estimates_->slowdown_of(job, job.slots) / job.pace;
}

/// Where no job has an estimate, a chain is counted in jobs.
Seconds JobSizes::tail_of(JobId id) const {
    return job_states_->jobs[id].chain_after * (job_states_->has_estimates ? 1 : typical_);
}

}  // namespace berth
