// Chooses waiting jobs to try on kinds of device that their sweeps have not been seen on, where
// that costs little beside what it may teach.
#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "policies/scheduling/job_sizes.hpp"
#include "policies/scheduling/tier_options.hpp"

namespace berth {

class DeviceTrials {
public:
    /// Both arguments must outlive this.
    DeviceTrials(const JobStates& job_states, const Estimates& estimates)
        : job_states_(&job_states), estimates_(&estimates) {}

    struct Trial {
        JobId job{};
        std::size_t tier = 0;
        /// The job can be stopped once it has been measured, so it may have a running job's slot.
        bool is_brief = false;
        Seconds stake = 0;  ///< The work of its sweep that is waiting.
    };

    /// The trials that are worth making, those with the most at stake first. `horizon` is the time
    /// that all the jobs are expected to take.
    [[nodiscard]] std::vector<Trial> wanted(std::span<const SizedJob> waiting, const Tiers& tiers,
                                            TierOptions& options, Seconds horizon) const;

    /// No pairing is tried twice, whether or not it could be measured.
    void note_start(const JobProgress& job);

private:
    struct Sweep {
        SizedJob shortest;
        std::size_t members = 0;
        Seconds work = 0;
    };

    [[nodiscard]] bool has_tried(const JobProgress& job, DeviceId device) const;
    [[nodiscard]] bool can_be_brief(const JobProgress& job, const Sweep& sweep) const;

    const JobStates* job_states_;
    const Estimates* estimates_;

    std::map<SizeGroup, std::set<DeviceId>> tried_;
};

}  // namespace berth
