#include "policies/simulation/dry_run.hpp"

#include <utility>

#include "policies/core/statistics.hpp"

namespace berth {

namespace {

Seconds typical_estimate(const std::vector<JobRequest>& requests) {
    std::vector<Seconds> estimates;
    for (const JobRequest& request : requests) {
        if (request.estimate) estimates.push_back(*request.estimate);
    }
    return estimates.empty() ? 1 : median(std::move(estimates));
}

}  // namespace

void dry_run(const SpeedModel& model, std::vector<JobRequest> requests, const Policy& policy,
             const std::function<void(const PlannedStart&)>& on_start) {
    const Seconds typical = typical_estimate(requests);
    std::vector<Seconds> works;
    works.reserve(requests.size());
    for (JobRequest& request : requests) {
        works.push_back(request.estimate.value_or(typical));
        // A job that checkpoints starts even if it is too long for the time limit, and is drained.
        if (request.checkpoints && request.estimate > policy.cutoff_for(request.grace)) {
            request.estimate.reset();
        }
        request.checkpoints = false;
    }

    std::size_t wave = 0;
    Time wave_time = never;
    const auto note = [&](Time now, const StartAttempt& start) {
        if (std::exchange(wave_time, now) != now) ++wave;
        on_start({wave, start, now});
    };
    simulate_batch({model, model, policy, std::nullopt, note}, std::move(requests), works);
}

}  // namespace berth
