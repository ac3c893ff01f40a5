// What --dry-run shows: the slots with their scores, and where each job would start, and why.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "policies/placement/speed_model.hpp"
#include "policies/scheduling/job.hpp"
#include "policies/scheduling/policy.hpp"
#include "record/rows/rows.hpp"

namespace berth::launcher {

struct Plan {
    const SpeedModel& model;
    const IdVector<SlotId, record::ScoreSource>& score_sources;
    Policy policy;

    /// Empty for an id that is only a placeholder, which the plan then does not count as a job.
    std::function<std::string(JobId)> name_of;
    std::function<std::string(JobId)> command_of;
};

/// Both simulate the requests, whose ids count from 0, and print each start as it is decided.
void print_plan_as_text(const Plan& plan, std::vector<JobRequest> requests);
void print_plan_as_json(const Plan& plan, std::vector<JobRequest> requests);

}  // namespace berth::launcher
