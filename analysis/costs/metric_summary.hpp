#pragma once

#include "analysis/costs/run_summary.hpp"

namespace berth::analysis {

/// Fills in the run's metrics, and each job's last value of each. A job's value is from its latest
/// attempt that has one, and from those ranks that have it from the best source.
void summarise_metrics(const record::RecordReader& record, RunSummary& run);

}  // namespace berth::analysis
