// What --dry-run shows: the slots with their scores, and where each job would start, and why.
#pragma once

#include <string>
#include <vector>

#include "policies/simulation/dry_run.hpp"
#include "record/rows/rows.hpp"
#include "runtime/jobs/job_list.hpp"

namespace berth::launcher {

struct Plan {
    const SpeedModel& model;
    const IdVector<SlotId, record::ScoreSource>& score_sources;
    const runtime::JobList& jobs;
    std::vector<PlannedStart> starts;
};

[[nodiscard]] std::string plan_as_text(const Plan& plan);
[[nodiscard]] std::string plan_as_json(const Plan& plan);

}  // namespace berth::launcher
