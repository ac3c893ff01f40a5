#pragma once

#include <map>
#include <span>
#include <vector>

#include "policies/scheduling/job.hpp"

namespace berth {

/// Which jobs wait for which. All the jobs that wait for the same range share one counter, so a
/// sweep that follows a sweep costs the sum of their sizes and not the product.
class Dependencies {
public:
    /// Makes room for jobs with ids below `job_count`.
    void grow(std::size_t job_count);

    struct Verdict {
        bool ready = false;
        std::optional<JobId> blocked_by;  ///< An awaited job that has ended without success.
    };
    Verdict add(JobId job, std::span<const JobRange> after);

    /// Returns the jobs that no longer wait for anything.
    std::vector<JobId> on_success(JobId job);

    /// Returns the jobs that waited for this one, and so can never start.
    std::vector<JobId> on_failure(JobId job);

private:
    struct Gate {
        std::size_t unfinished = 0;
        std::optional<JobId> blocked_by;
        std::vector<JobId> waiters;
    };
    struct Edges {
        std::optional<bool> succeeded;
        std::size_t closed_gates = 0;  ///< How many gates still hold the job back.
        std::vector<Gate*> gates;      ///< The gates whose range includes the job.
    };

    Gate& gate_for(JobRange range);

    std::map<std::pair<std::size_t, std::size_t>, Gate> gates_;
    IdVector<JobId, Edges> jobs_;
};

/// For each of `jobs`, whose ids start at `first`: the sum of the estimates along the longest line
/// of them that waits for it. A job without an estimate counts as the mean of the others.
[[nodiscard]] std::vector<Seconds> chains_after(std::span<const JobRequest> jobs,
                                                std::size_t first);

/// In a graph where `edges[i]` lists what i waits for: the members of one cycle, each waiting for
/// the next and the last for the first. Empty if there is none.
[[nodiscard]] std::vector<std::size_t> find_cycle(
    const std::vector<std::vector<std::size_t>>& edges);

}  // namespace berth
