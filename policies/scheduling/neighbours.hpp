// Watches the jobs that may share, slot by slot: who is beside whom, and how fast each goes there.
//
// A newcomer is on trial until every job on its slot has reported a window of steps that began
// after it got going. If the slot then does no more than it did without it, it is to be parted.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "policies/scheduling/estimates.hpp"
#include "policies/sharing/group_speeds.hpp"

namespace berth {

class Neighbours {
public:
    /// All three arguments must outlive this.
    Neighbours(const Policy& policy, JobStates& job_states, const Estimates& estimates)
        : job_states_(&job_states), estimates_(&estimates), speeds_(policy.known_pairs) {}

    /// The job has been promised its slot, or has given it up. Jobs that do not share are ignored.
    void enter(JobId id, Time now);
    void leave(JobId id, Time now);

    void note_start(JobId id, Time now);
    void note_out_of_memory(JobId id);

    /// Returns whether the steps were taken with the slot to itself.
    bool observe(Time now, const StepTimes& step_times);
    void observe(Time now, const Utilised& utilised);

    /// Whether anything has been learnt since the last call that may change who should share.
    [[nodiscard]] bool take_news() { return std::exchange(has_news_, false); }

    /// The newcomers whose trials have ended since the last call.
    struct Verdicts {
        std::vector<JobId> losers;
        std::set<JobId> others;
    };
    [[nodiscard]] Verdicts take_verdicts() { return std::exchange(verdicts_, {}); }

    struct Group {
        std::vector<JobId> jobs;  ///< In order of arrival.
        Time changed_at = 0;
        std::optional<JobId> on_trial;
        std::optional<Utilisation> use;  ///< The slot's latest, since all its jobs got going.
    };
    [[nodiscard]] const std::map<SlotId, Group>& groups() const { return groups_; }
    [[nodiscard]] bool has_neighbours(JobId id) const;

    /// The slots whose groups have changed or been measured since the last call.
    [[nodiscard]] std::set<SlotId> take_changed() { return std::exchange(changed_, {}); }

    [[nodiscard]] const GroupSpeeds& speeds() const { return speeds_; }
    [[nodiscard]] Sharer sharer_of(JobId id) const;
    [[nodiscard]] std::vector<Sharer> sharers_of(const Group& group) const;

    /// Whether the job's own speed is known well enough to tell what a newcomer does to it.
    [[nodiscard]] bool is_ready_to_host(JobId id) const;

private:
    struct Tenant {
        SlotId slot{};
        std::optional<Time> reported_at;
        std::optional<PhaseStep> alone;
        std::optional<PhaseStep> together;
        Time used_at = never;
    };

    void note_change(SlotId slot, Time now);
    void set_paces(SlotId slot, Time now);
    void measure(SlotId slot, Time now);
    [[nodiscard]] bool is_young(JobId id, Time now) const;

    JobStates* job_states_;
    const Estimates* estimates_;
    GroupSpeeds speeds_;
    std::map<SlotId, Group> groups_;
    std::map<JobId, Tenant> tenants_;
    std::set<SlotId> changed_;
    Verdicts verdicts_;
    bool has_news_ = false;
};

}  // namespace berth
