#pragma once

#include "launcher/report/run_summary.hpp"

namespace berth {

/// Fills in the jobs' step counts and median times. Their attempts must be there already.
void summarise_steps(const RecordReader& record, IdVector<JobId, JobSummary>& jobs);

/// Fills in the last value of each metric, from the lowest rank of the latest attempt that has it.
void summarise_metrics(const RecordReader& record, IdVector<JobId, JobSummary>& jobs);

}  // namespace berth
