// Keeps each sweep to its `max_parallel`. A sweep has that many places, and a member needs one to
// join the queue, so the orders, reservations and placers never see a job that may not start. A
// member keeps its place through retries and preemptions.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "policies/scheduling/job.hpp"

namespace berth {

class SweepLimits {
public:
    /// The job, which has a `max_parallel`, waits for a place.
    void add(JobId id, const JobRequest& request);

    /// The job gives up its place or its wait, if it has either.
    void remove(JobId id, const JobRequest& request);

    struct Turn {
        JobId job{};
        std::size_t rounds_after = 0;  ///< How many more members each place has yet to take.
    };

    /// Gives a free place to the first member that waits for it, if there is one.
    [[nodiscard]] std::optional<Turn> next_turn();

    /// At most `most` of the jobs that wait, from each sweep in turn.
    [[nodiscard]] std::vector<JobId> waiting(std::size_t most) const;

private:
    struct Sweep {
        std::size_t places = 0;
        std::set<JobId> placed;
        std::set<JobId> waiting;
    };

    std::map<KindId, Sweep> sweeps_;  ///< Only those with a member that waits or has a place.
    std::set<KindId> changed_;        ///< The sweeps that may have a turn to give.
};

}  // namespace berth
