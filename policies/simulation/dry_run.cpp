#include "policies/simulation/dry_run.hpp"

#include "policies/core/statistics.hpp"

namespace berth {

std::vector<PlannedStart> dry_run(const SpeedModel& model, const std::vector<JobRequest>& requests,
                                  const Policy& policy) {
    std::vector<Seconds> estimates;
    for (const JobRequest& request : requests) {
        if (request.estimate) estimates.push_back(*request.estimate);
    }
    const Seconds typical = estimates.empty() ? 1 : median(estimates);
    std::vector<SimulatedJob> jobs;
    for (const JobRequest& request : requests) {
        JobRequest& undisturbed =
            jobs.emplace_back(SimulatedJob{request, 0, request.estimate.value_or(typical)}).request;
        undisturbed.checkpoints = false;
        // It would be started all the same, and drained.
        if (request.checkpoints && request.estimate > policy.cutoff_for(request.grace)) {
            undisturbed.estimate.reset();
        }
    }

    std::vector<PlannedStart> starts;
    std::size_t wave = 0;
    Time wave_time = never;
    const auto note = [&](Time now, const StartAttempt& start) {
        if (std::exchange(wave_time, now) != now) ++wave;
        starts.push_back({wave, start, now});
    };
    std::ignore = simulate({model, model, policy, std::nullopt, note}, jobs);
    return starts;
}

}  // namespace berth
