#pragma once

#include <map>
#include <set>
#include <span>
#include <tuple>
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
    /// Makes the job wait for `after`. A job that is revived is added again, with the same.
    Verdict add(JobId job, std::span<const Prerequisite> after);

    /// These lists may hold jobs that have been cancelled, or have run before.
    struct Effects {
        std::vector<JobId> ready;    ///< The jobs that no longer wait for anything.
        std::vector<JobId> blocked;  ///< The jobs that needed a success.
    };
    Effects on_end(JobId job, bool has_succeeded);

    /// Takes back the job's end. Returns the jobs that were ready, and now wait for it again.
    std::vector<JobId> on_revival(JobId job);

private:
    struct Gate {
        Prerequisite::Until until{};
        std::size_t unmet = 0;  ///< The gate is closed while this is above 0.
        std::set<JobId> blockers;
        std::vector<JobId> waiters;

        [[nodiscard]] bool is_met_by(bool has_succeeded) const {
            return has_succeeded || until == Prerequisite::Until::ended;
        }
    };
    struct Edges {
        std::optional<bool> succeeded;
        bool is_added = false;
        std::size_t closed_gates = 0;  ///< How many gates still hold the job back.
        std::vector<Gate*> gates;      ///< The gates whose range includes the job.
    };

    Gate& gate_for(const Prerequisite& range);

    std::map<std::tuple<std::size_t, std::size_t, Prerequisite::Until>, Gate> gates_;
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
