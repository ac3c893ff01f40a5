#include "policies/scheduling/device_trials.hpp"

#include <algorithm>
#include <bit>

namespace berth {
namespace {

/// A job that runs to its end is tried only for the sake of siblings with this many times its work,
/// and only if it would end in time even if the device were twice as slow as feared.
constexpr double siblings_per_trial = 3;
constexpr double share_of_the_horizon = 0.5;

/// A brief trial costs two restarts, which must be no more than this share of its sweep's work.
constexpr double share_of_the_work = 0.03;

}  // namespace

void DeviceTrials::note_start(const JobProgress& job) {
    tried_[job.size_group()].insert(estimates_->devices().of(job.slots.front()));
}

bool DeviceTrials::has_tried(const JobProgress& job, DeviceId device) const {
    const auto tried = tried_.find(job.size_group());
    return (tried != tried_.end() && tried->second.contains(device)) ||
           estimates_->speeds().has_seen(job.size_group(), device);
}

/// A brief trial teaches nothing of a job that reports no steps, which its first one shows.
bool DeviceTrials::can_be_brief(const JobProgress& job, const Sweep& sweep) const {
    if (!job.is_movable_by_plan() || !sweep.shortest.is_known ||
        2 * estimates_->restart_cost_of(job.request) > share_of_the_work * sweep.work) {
        return false;
    }
    const auto tried = tried_.find(job.size_group());
    return tried == tried_.end() || std::ranges::any_of(tried->second, [&](DeviceId device) {
               return estimates_->speeds().has_seen(job.size_group(), device);
           });
}

std::vector<DeviceTrials::Trial> DeviceTrials::wanted(std::span<const SizedJob> waiting,
                                                      const Tiers& tiers, TierOptions& options,
                                                      Seconds horizon) const {
    std::map<SizeGroup, Sweep> sweeps;
    for (const SizedJob& one : waiting) {
        const JobProgress& job = job_states_->jobs[one.id];
        if (job.is_leaving || !estimates_->has_doubtful_scores(job.request)) continue;
        Sweep& sweep = sweeps[job.size_group()];
        if (sweep.members++ == 0 || one.work < sweep.shortest.work) sweep.shortest = one;
        sweep.work += one.work;
    }
    std::vector<Trial> trials;
    for (const auto& [group, sweep] : sweeps) {
        const JobProgress& job = job_states_->jobs[sweep.shortest.id];
        const TierOptions::Options& its_options = options.of(job);
        const bool is_brief = can_be_brief(job, sweep);
        for (const auto& [set, slowdown] : its_options) {
            const auto tier = static_cast<std::size_t>(std::countr_zero(set));
            const bool is_cheap =
                is_brief || (sweep.work > siblings_per_trial * sweep.shortest.work &&
                             sweep.shortest.work * slowdown + job.chain_after <=
                                 share_of_the_horizon * horizon);
            if (is_cheap && its_options.size() > 1 && std::has_single_bit(set) &&
                !has_tried(job, tiers.all()[tier].device)) {
                trials.push_back({sweep.shortest.id, tier, is_brief, sweep.work});
            }
        }
    }
    std::ranges::stable_sort(trials, std::greater{}, &Trial::stake);
    return trials;
}

}  // namespace berth
