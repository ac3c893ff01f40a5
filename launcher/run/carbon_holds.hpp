#pragma once

#include <vector>

#include "analysis/pricing/pricing.hpp"
#include "policies/placement/speed_model.hpp"
#include "policies/scheduling/job.hpp"
#include "policies/scheduling/policy.hpp"
#include "runtime/jobs/job_list.hpp"

namespace berth::launcher {

/// Sets the holds of the jobs that have deadlines, and says what that is expected to save and which
/// jobs are expected to be late.
void hold_for_clean_hours(std::vector<JobRequest>& requests, const runtime::JobList& jobs,
                          const SpeedModel& model, const Policy& policy,
                          const analysis::Pricing& pricing, Time now);

}  // namespace berth::launcher
