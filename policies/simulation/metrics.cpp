#include "policies/simulation/metrics.hpp"

#include <algorithm>
#include <cmath>

#include "policies/core/statistics.hpp"

namespace berth {

Metrics measure(const std::vector<SimulatedJob>& jobs, const std::vector<JobOutcome>& outcomes,
                std::size_t slot_count) {
    Metrics metrics;
    std::vector<Seconds> times;
    std::vector<double> logarithms;
    Seconds held = 0;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
        logarithms.push_back(std::log(times.emplace_back(outcomes[i].finish - jobs[i].submit)));
        held += outcomes[i].slot_seconds;
        metrics.restarts += outcomes[i].restarts;
    }
    std::ranges::sort(times);
    const Time last_finish = std::ranges::max(outcomes, {}, &JobOutcome::finish).finish;
    metrics.mean_jct = mean(times);
    metrics.geomean_jct = std::exp(mean(logarithms));
    metrics.p99_jct = times[times.size() * 99 / 100];
    metrics.max_jct = times.back();
    metrics.makespan = last_finish - jobs.front().submit;
    metrics.utilisation = held / (static_cast<double>(slot_count) * last_finish);
    return metrics;
}

}  // namespace berth
