#include "policies/scheduling/rehearsal.hpp"

#include <map>

#include "policies/core/statistics.hpp"
#include "policies/scheduling/scheduler.hpp"

namespace berth {
namespace {

Seconds typical_estimate(const std::vector<JobRequest>& jobs) {
    std::vector<Seconds> estimates;
    for (const JobRequest& job : jobs) {
        if (job.estimate) estimates.push_back(*job.estimate);
    }
    return estimates.empty() ? 1 : median(estimates);
}

}  // namespace

std::vector<RehearsedStart> rehearse(const SpeedModel& model, const std::vector<JobRequest>& jobs) {
    const Seconds typical = typical_estimate(jobs);
    Scheduler scheduler(model);
    std::map<Time, std::vector<Event>> agenda;
    agenda[0].emplace_back(Submitted{jobs});

    std::vector<RehearsedStart> starts;
    while (!agenda.empty()) {
        auto moment = agenda.extract(agenda.begin());
        const std::size_t wave = starts.empty() ? 1 : starts.back().wave + 1;
        for (Action& action : scheduler.step(moment.key(), std::move(moment.mapped()))) {
            auto* start = std::get_if<StartAttempt>(&action);
            if (start == nullptr) continue;
            const Seconds estimate = jobs[index_of(start->job)].estimate.value_or(typical);
            const Time end = moment.key() + estimate * start->slowdown;
            for (std::size_t rank = 0; rank < start->slots.size(); ++rank) {
                agenda[end].emplace_back(RankExited{start->job, {.rank = rank, .time = end}});
            }
            starts.push_back({wave, std::move(*start)});
        }
    }
    return starts;
}

}  // namespace berth
