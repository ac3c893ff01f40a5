// Decides who runs, but not where.
//
// Admission walks the waiting jobs in order. A job that does not fit may take the slots and memory
// of running jobs that checkpoint and come after it, the last of them first; those then wait their
// own turn in the walk. A job that still does not fit is blocked. Under a strict order nothing
// passes a blocked job. Under the others, later jobs do, but not so as to delay the first blocked
// job that has a claim on them: any job if the order always reserves, and else one that is overdue
// or of a higher priority.
#pragma once

#include <optional>
#include <vector>

#include "policies/placement/free_slots.hpp"
#include "policies/scheduling/ready_queue.hpp"
#include "policies/scheduling/wait.hpp"

namespace berth {

/// Why the jobs that were not admitted were not. Jobs with one demand share their reason.
struct Refusals {
    struct Entry {
        Demand demand;
        Wait wait;
        bool was_running = false;  ///< The refused job had just been preempted, and was in no lane.
    };
    std::vector<Entry> entries;  ///< In the order of the walk.

    std::optional<JobId> next_to_start;  ///< A job that no other can delay.
    Time expected_start = never;         ///< The start of `next_to_start`.
};

struct Admission {
    struct Entry {
        JobId job{};
        Slots slots;  ///< Packed, and taken from the free ones.
    };
    std::vector<Entry> admitted;   ///< A running job is here if it lost its slots but found others.
    std::vector<JobId> preempted;  ///< Running jobs whose slots have been released.
    Time review_at = never;        ///< When time alone may change the answer.
    Refusals refusals;
};

/// All that a decision goes by.
struct Situation {
    Time now = 0;
    const OrderRule& order;
    int lowest_priority = 0;
    const JobStates& job_states;
    const Estimates& estimates;
    const ReadyQueue& queue;
    Ranking& ranking;
    /// All the jobs that are yet to start ask for the same, so none needs a slot kept whole.
    bool has_room_to_spread = false;
};

/// Requires that the job does not fit the free slots.
[[nodiscard]] WaitReason why_not_packed(const FreeSlots& free, const Demand& demand);

[[nodiscard]] Admission admit(const Situation& situation, FreeSlots& free);

/// When the waiting job fits if no other starts first, or `never` if the estimates do not tell.
[[nodiscard]] Time expected_start_of(const QueueKey& key, const Situation& situation,
                                     FreeSlots free);

/// The preemptions that follow if only time passes. They come from running the same walk at
/// `situation.now` and at each review that the walk then asks for, up to `horizon`, without
/// learning anything new about sizes.
[[nodiscard]] std::vector<Wait> foresee_preemptions(const Situation& situation, FreeSlots free,
                                                    Time horizon);

}  // namespace berth
