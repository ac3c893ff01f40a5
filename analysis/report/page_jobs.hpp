// The jobs that the page holds. A browser cannot take all of a very large run's.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "analysis/report/report.hpp"
#include "analysis/results/members.hpp"
#include "analysis/results/metric_order.hpp"

namespace berth::analysis {

inline constexpr std::size_t most_jobs_in_page = 10'000;

/// The slowest rank's median over the median rank's; 0 for a job with no step times.
[[nodiscard]] double unevenness(const JobSummary& job);

/// Past the limit, these are the best, the failed, the uneven and then the costliest.
class PageJobs {
public:
    /// The first of the `metrics` says which jobs are best.
    PageJobs(const Report& report, const std::vector<KnownMetric>& metrics);

    /// The finished first, and among them the best.
    [[nodiscard]] const std::vector<Member>& by_merit() const { return by_merit_; }

    /// Its place in the page's list, which is in the order of the runs and their jobs.
    [[nodiscard]] std::optional<std::size_t> place_of(const RunCosts& run, JobId job) const;

private:
    std::vector<Member> by_merit_;
    std::vector<std::pair<const RunCosts*, JobId>> listed_;
};

}  // namespace berth::analysis
