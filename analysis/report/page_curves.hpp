#pragma once

#include "analysis/report/page_jobs.hpp"
#include "analysis/text/json.hpp"

namespace berth::analysis {

/// The learning curves of the first metrics that have any, as page/data.js describes them. Their
/// size has a limit, whatever the number of jobs and of values.
[[nodiscard]] Json curve_charts(const Report& report, const PageJobs& jobs,
                                const std::vector<KnownMetric>& metrics);

}  // namespace berth::analysis
