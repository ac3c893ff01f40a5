// Decides who runs, but not where.
//
// It walks the waiting jobs in order. One that does not fit may take the slots of running jobs that
// checkpoint and come after it, the last of them first; those then wait their own turn in the walk.
// If it still does not fit it is blocked. Under a strict order nothing passes a blocked job. Under
// the others, later jobs do, but not so as to delay the first blocked job that has a claim on
// them: any under `backfill`, and else one that is overdue or of a higher priority.
#pragma once

#include <vector>

#include "policies/ordering/ready_queue.hpp"
#include "policies/placement/free_slots.hpp"

namespace berth {

struct Admission {
    struct Entry {
        JobId job{};
        Slots slots;  ///< Packed, and taken from the free ones.
    };
    std::vector<Entry> admitted;   ///< A running job is here if it lost its slots but found others.
    std::vector<JobId> preempted;  ///< Their slots have been released.
    Time review_at = never;        ///< When time alone may change the answer.
};

/// All that a decision goes by.
struct Situation {
    Time now = 0;
    QueueOrder order{};
    int lowest_priority = 0;
    const JobStates& job_states;
    const Estimates& estimates;
    const ReadyQueue& queue;
    Ranking& ranking;
};

[[nodiscard]] Admission admit(const Situation& situation, FreeSlots& free);

}  // namespace berth
