// Draws up one plan: turns the jobs and tiers into a timetable, improves it, and reads it off.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "policies/scheduling/device_trials.hpp"
#include "policies/scheduling/joining.hpp"

namespace berth {

struct Plan {
    struct Entry {
        JobId job{};
        const TierOptions::Options* options = nullptr;
        std::size_t option = 0;
        Seconds start = 0;
        Seconds work = 0;
        bool joins = false;
        bool is_trial = false;
        bool is_known = false;  ///< The job's length is.
    };
    std::vector<Entry> waiting;  ///< In the order of their starts.
    /// A running job that is to go elsewhere, or later.
    struct Stop {
        JobId job{};
        TierSet at_once = 0;  ///< Where it is to start again now with a slot to itself, if it is.
    };
    std::vector<Stop> stops;
    /// A plan does not make a gang's ranks start together, so with gangs its order is only rough.
    bool has_gangs = false;
    PlannedPartners partners;
    std::map<SlotId, std::vector<JobId>> lists;
    Seconds length = 0;      ///< The time until its last job ends.
    Time review_at = never;  ///< When a job that is in the way may be stopped.
    Seconds next_end =
        never;  ///< The time until a running job, or of many a few, should have ended.
};

struct PlanInput {
    Time now = 0;
    Timetable::Aim aim{};
    const JobStates& job_states;
    const Estimates& estimates;
    const Neighbours& neighbours;
    const DeviceTrials& trials;
    const Tiers& tiers;
    TierOptions& options;

    std::vector<JobId> waiting;
    std::set<JobId> stoppable;  ///< The running jobs that the plan may stop, now or once settled.
    const std::map<SlotId, std::vector<JobId>>& earlier_lists;
    std::size_t changes = 1;  ///< Since the earlier plan. Each pays for some of the search.
    double effort_scale = 1;
};

[[nodiscard]] Plan draft_plan(const PlanInput& input, Random& random);

}  // namespace berth
