// What `berth wait` goes by: whether some of a run's jobs have succeeded, or no longer can.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/status/run_status.hpp"

namespace berth::analysis {

/// Refers to the run's state, which must not change meanwhile, and must be closed unless it is
/// live.
class JobEnds {
public:
    JobEnds(const record::RunState& run, Phase phase);

    /// Whether the job will not run again in this leg, unless it is retried.
    [[nodiscard]] bool has_ended(JobId job) const;

    /// Why a job that has ended did not succeed.
    [[nodiscard]] std::string reason_of(JobId job) const;

private:
    const record::RunState* run_;
    Phase phase_;
    std::set<JobId> stranded_;  ///< Left for the next leg, while this one goes on.
};

/// The jobs of those names and sweeps, or with no names all. The jobs that have left the job file
/// count only if they are named one by one. Throws InputError.
[[nodiscard]] std::vector<JobId> awaited_jobs(const record::RunState& run,
                                              const std::vector<std::string>& names);

}  // namespace berth::analysis
