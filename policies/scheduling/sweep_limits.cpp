#include "policies/scheduling/sweep_limits.hpp"

#include <deque>

namespace berth {

void SweepLimits::add(JobId id, const JobRequest& request) {
    Sweep& sweep = sweeps_[request.sweep];
    sweep.places = request.max_parallel;
    sweep.waiting.insert(id);
    changed_.insert(request.sweep);
}

void SweepLimits::remove(JobId id, const JobRequest& request) {
    const auto sweep = sweeps_.find(request.sweep);
    if (sweep == sweeps_.end()) return;
    sweep->second.placed.erase(id);
    sweep->second.waiting.erase(id);
    changed_.insert(request.sweep);
}

std::optional<SweepLimits::Turn> SweepLimits::next_turn() {
    for (; !changed_.empty(); changed_.erase(changed_.begin())) {
        auto& [places, placed, waiting] = sweeps_.at(*changed_.begin());
        if (!waiting.empty() && placed.size() < places) {
            const JobId first = *placed.insert(waiting.extract(waiting.begin())).position;
            return Turn{first, waiting.size() / places};
        }
        if (placed.empty()) sweeps_.erase(*changed_.begin());
    }
    return std::nullopt;
}

std::vector<JobId> SweepLimits::waiting(std::size_t most) const {
    using Rest = std::pair<std::set<JobId>::const_iterator, std::set<JobId>::const_iterator>;
    std::deque<Rest> rests;
    for (const auto& [kind, sweep] : sweeps_) {
        rests.emplace_back(sweep.waiting.begin(), sweep.waiting.end());
    }
    std::vector<JobId> jobs;
    for (; !rests.empty() && jobs.size() < most; rests.pop_front()) {
        auto [next, end] = rests.front();
        if (next == end) continue;
        jobs.push_back(*next);
        rests.emplace_back(++next, end);
    }
    return jobs;
}

}  // namespace berth
