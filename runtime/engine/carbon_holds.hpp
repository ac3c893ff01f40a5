#pragma once

#include "analysis/pricing/pricing.hpp"
#include "policies/placement/speed_model.hpp"
#include "runtime/engine/run_event.hpp"
#include "runtime/jobs/job_table.hpp"

namespace berth::runtime {

/// Sets the holds of the jobs that have deadlines. Returns what that is expected to save, and which
/// jobs are expected to be late.
[[nodiscard]] std::vector<Notice> hold_for_clean_hours(std::vector<JobRequest>& requests,
                                                       const JobTable& jobs,
                                                       const SpeedModel& model,
                                                       const Policy& policy,
                                                       const analysis::Pricing& pricing, Time now);

}  // namespace berth::runtime
