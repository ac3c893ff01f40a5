// Decides who holds which slots. The scheduler turns each decision into starts and stops.
#pragma once

#include <string>
#include <vector>

#include "policies/placement/placer.hpp"
#include "policies/scheduling/admission.hpp"
#include "policies/scheduling/estimates.hpp"
#include "policies/scheduling/matcher.hpp"
#include "policies/scheduling/slot_health.hpp"

namespace berth {

struct Decision {
    struct Grant {
        JobId job{};
        std::string reason;
    };
    /// JobStates has the granted jobs' new slots. A granted job that is running must move.
    std::vector<Grant> granted;
    std::vector<JobId> preempted;
    /// These are to stop and wait again. Unlike the preempted, they keep their slots until then.
    std::vector<std::pair<JobId, StopCause>> stopped;
    Time review_at = never;
    bool is_partial = false;  ///< Another decision at the same moment may start more.
};

class Planner {
public:
    /// All four arguments must outlive the planner.
    Planner(const Policy& policy, JobStates& job_states, Estimates& estimates,
            Neighbours& neighbours);

    void note_submitted(JobId id);
    void note_skipped(JobId id) { count_as_later(id, false); }
    void note_revived(JobId id) { count_as_later(id, true); }

    void note_start(JobId id) { matcher_.note_start(id); }
    void note_slow(SlotId slot, bool is_slow) { matcher_.set_slow(slot, is_slow); }

    /// Something has been learnt of speeds. Returns whether that calls for a decision.
    [[nodiscard]] bool note_news();

    /// The job now waits for slots. `returns` is true if it has just given some up.
    void enqueue(JobId id, Time now, bool returns);

    void dequeue(JobId id);

    /// The job runs no more. It gives up the slots that it was promised, if it has any.
    void release(JobId id, bool is_complete, Time now);

    /// Nothing is placed on the slot until it is restored; a job that has it keeps it meanwhile.
    void withdraw(SlotId slot);
    void restore(SlotId slot);

    /// Withdraws the slot for good. Returns the waiting jobs that no longer fit the cluster.
    [[nodiscard]] std::vector<JobId> retire(SlotId slot);
    [[nodiscard]] bool could_fit(const Demand& demand);
    [[nodiscard]] std::vector<JobId> holders_of(SlotId slot) const;

    /// The job's scores or class have changed, so the next decision reconsiders its placement.
    void unsettle(JobId concerned);

    [[nodiscard]] Decision decide(Time now);

    /// Why the last decision did not start the first `most` jobs of the queue.
    [[nodiscard]] std::vector<Wait> waits(std::size_t most, std::vector<RestingSlot> resting);

    /// The preemptions that the reviews from `review_at` up to `horizon` will decide on.
    [[nodiscard]] std::vector<Wait> coming_preemptions(Time review_at, Time horizon);

private:
    [[nodiscard]] Situation situation_at(Time now);
    void note_pending(JobId id);
    void expect_a_start();
    void revise_queue(Time now, Decision& decision);
    void grant(JobId id, Slots slots, std::string reason, Time now, Decision& decision);
    [[nodiscard]] bool move_to_free_slots(JobId id, PoolId pool, Time now, Decision& decision);
    void offer_idle_slots(Time now, Decision& decision);
    void fill_shared_slots(const Situation& situation, Decision& decision);
    [[nodiscard]] bool waits_for_a_shape() const;
    [[nodiscard]] bool has_steered_jobs() const;
    void widen(Wait& wait) const;
    [[nodiscard]] Placement placement_of(JobId id, Slots slots, Time now) const;
    [[nodiscard]] std::vector<JobId> choose_movable(Time now);
    void place(const Situation& situation, Decision& decision);
    [[nodiscard]] std::vector<std::string> reasons_for(const Batch& granted);
    void count_as_later(JobId id, bool is_later);

    const Policy* policy_;
    JobStates* job_states_;
    const Estimates* estimates_;
    Neighbours* neighbours_;
    FreeSlots free_;
    FreeSlots unretired_;
    Matcher matcher_;
    Ranking ranking_;
    ReadyQueue queue_;
    Placer placer_;
    Random random_;
    Batch batch_;
    Refusals refusals_;
    Time decided_at_ = 0;
    std::size_t stand_ins_ = 0;
    int lowest_priority_ = INT32_MAX;
    bool is_unsettled_ = false;
    std::set<JobId> concerned_;
    JobId last_looked_at_{};
    std::size_t slots_freed_ = 0;
    SlotId last_shared_looked_at_{};
};

}  // namespace berth
