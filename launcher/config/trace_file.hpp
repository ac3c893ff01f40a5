// A trace: a table with a row a job. docs/simulating.md lists the columns.
#pragma once

#include <string>
#include <vector>

#include "analysis/replay/scenario.hpp"
#include "policies/simulation/generate.hpp"
#include "runtime/jobs/job_fitter.hpp"

namespace berth::launcher {

/// A simulation takes about 1.5 kB for each.
inline constexpr std::size_t most_trace_jobs = 500'000;

/// A trace's jobs checkpoint, and their estimates are exact. Throws InputError, which names `file`.
[[nodiscard]] analysis::Workload read_trace(const std::string& file, std::string_view text,
                                            std::optional<Shape> shape, runtime::JobFitter& fitter);

[[nodiscard]] std::string trace_as_csv(const std::vector<TraceJob>& jobs);

}  // namespace berth::launcher
