#pragma once

#include "analysis/costs/run_summary.hpp"

namespace berth::analysis {

/// Fills in the counts and times of the jobs' and ranks' steps. Past two million steps in all, the
/// percentiles of the longest ranks are those of a random sample.
void summarise_steps(const record::RecordReader& record, RunSummary& run);

/// How much each job got done, in attempts that were not wasted: 1 for a "run", its steps for
/// "step", or else the sum of what all its ranks reported under that name, singular or plural.
/// A sum is `unknown` if the record lacks some of its terms.
[[nodiscard]] IdVector<JobId, double> count_units(const record::RecordReader& record,
                                                  const RunSummary& run, const std::string& unit);

}  // namespace berth::analysis
