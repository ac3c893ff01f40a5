// Matches jobs to unlike slots, and to each other where they may share.
//
// A plan gives each waiting job a tier and a turn. The job's demand is narrowed to that tier, so
// admission, reservations and placement go on as ever, and a slot that the plan has no use for
// stays idle. The plan is drawn up again as jobs end and speeds are learnt: at every decision if
// the jobs are few, and the more rarely the more there are.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "policies/scheduling/drafting.hpp"

namespace berth {

class Matcher {
public:
    /// All four arguments must outlive the matcher.
    Matcher(const Policy& policy, JobStates& job_states, Estimates& estimates,
            const Neighbours& neighbours);

    void note_pending(JobId id);
    void note_start(JobId id);
    void note_change() { ++changes_; }
    void set_slow(SlotId slot, bool is_slow);
    void set_in_service(SlotId slot, bool is_in_service);

    /// Whether there is anything to plan: slots that differ to some job, or jobs that may share.
    [[nodiscard]] bool is_needed();
    [[nodiscard]] bool is_due(Time now, std::size_t waiting_count);

    struct Stop {
        JobId job{};
        std::optional<PoolId> moves_to;  ///< Otherwise it waits again.
    };

    /// Sets the waiting jobs' pools and turns. Returns the running jobs that are to stop. Those
    /// `on_trial` have just been measured beside others, and may be started over.
    [[nodiscard]] std::vector<Stop> plan(Time now, const std::vector<JobId>& waiting,
                                         const std::set<JobId>& on_trial);

    /// A job does not wait beside a free slot if nobody knows its length, if it has a successor,
    /// or if it can be moved later. Each that should take such a slot is returned with that slot's
    /// pool.
    struct Offer {
        JobId job{};
        PoolId pool{};
        double slowdown = 1;
    };
    [[nodiscard]] std::vector<Offer> offers(const FreeSlots& free, const ReadyQueue& queue);

    /// A plan counts on all of a tier's slots, but gangs of four leave two of six over. If several
    /// tiers' leftovers can hold a gang that would end in time there, it is offered them.
    [[nodiscard]] std::optional<Offer> offer_of_leftovers(const FreeSlots& free,
                                                          const ReadyQueue& queue, Time now);

    /// The plan's partners, which hold only for the moment at which it was made.
    [[nodiscard]] const PlannedPartners& partners_at(Time now) const;

    /// When the plan should be looked at again if nothing happens.
    [[nodiscard]] Time review_at(Time now, bool slots_stand_idle);

    [[nodiscard]] bool is_trial(JobId id) const;

    /// The slots among which placement may choose for a job that starts when no other waits: those
    /// as fast as its tier, or all if the plan knew no more of the job than placement does.
    [[nodiscard]] PoolId leeway_of(JobId id);

private:
    [[nodiscard]] bool has_far_to_go(const JobProgress& job, bool is_queue_empty) const;
    [[nodiscard]] std::vector<JobId> choose_window(std::vector<JobId> waiting);
    [[nodiscard]] std::set<JobId> stoppable(const std::vector<JobId>& waiting,
                                            const std::set<JobId>& on_trial) const;
    [[nodiscard]] std::size_t send_scouts_first();
    [[nodiscard]] TierSet tiers_with_leftovers(const FreeSlots& free, const ReadyQueue& queue);
    void adopt_turns(bool is_small);
    void adopt(const Plan::Entry& entry, std::optional<std::uint32_t> turn);
    void confine_running(bool is_queue_empty);

    const Policy* policy_;
    const OrderRule* order_;
    JobStates* job_states_;
    const Estimates* estimates_;
    const Neighbours* neighbours_;
    Tiers tiers_;
    DeviceTrials trials_;
    Random random_;
    bool is_enabled_;
    bool has_sharers_ = false;
    bool has_immovables_ = false;
    std::size_t widest_ = 1;

    std::unique_ptr<TierOptions> options_;
    Plan plan_;
    /// The jobs that do not wait for their tiers, in the plan's order, by their options.
    std::map<JobId, std::deque<const Plan::Entry*>> impatient_;
    std::map<JobId, const Plan::Entry*> first_turns_;
    std::set<JobId> offered_leftovers_;  ///< Once a plan, since an offer changes what is left over.
    std::size_t changes_ = 0;
    std::size_t waiting_count_ = 0;
    Time planned_at_ = -never;
    Time review_at_ = never;
};

}  // namespace berth
