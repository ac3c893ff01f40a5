// What --dry-run shows: the slots with their scores, and where each job would start, and why.
#pragma once

#include <string>
#include <vector>

#include "policies/simulation/rehearsal.hpp"
#include "runtime/jobs/job_list.hpp"
#include "runtime/record/rows.hpp"

namespace berth {

struct Plan {
    const SpeedModel& model;
    const IdVector<SlotId, ScoreSource>& score_sources;
    const JobList& jobs;
    std::vector<RehearsedStart> starts;
};

[[nodiscard]] std::string plan_as_text(const Plan& plan);
[[nodiscard]] std::string plan_as_json(const Plan& plan);

}  // namespace berth
