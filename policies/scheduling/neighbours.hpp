// Watches the jobs that may share, slot by slot: who is beside whom, and how fast each goes there.
//
// Newcomers are on trial until every job on their slot has reported a window of steps that began
// after the last of them got going. If the slot then does no more than it would without the last,
// that one is to be parted, and the trial of the others goes on.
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
    void note_success(JobId id);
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
        std::size_t proven = 1;          ///< How many of the first jobs are past their trials.
        Time regrouped_at = 0;           ///< When a job last came or went.
        std::optional<Utilisation> use;  ///< The slot's latest, since all its jobs got going.

        [[nodiscard]] bool is_on_trial() const { return jobs.size() > proven; }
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
        Time busy_from = never;  ///< When it was first seen to be past its loading.
    };

    struct Finding {
        std::size_t first_to_go = 0;  ///< That job of the group is to be parted, and all after it.
        double loss = 0;              ///< The throughput that the slot loses while they stay.
    };

    void note_steps_of(KindId kind, const Group& group);
    [[nodiscard]] Finding weigh_up(const Group& group, DeviceId device);
    void note_change(SlotId slot, Time now);
    void set_paces(SlotId slot, Time now, Time since);
    void measure(SlotId slot, Time now);
    void judge(SlotId slot, Time now);
    [[nodiscard]] bool is_worth_parting(JobId id, double loss, Time now) const;

    JobStates* job_states_;
    const Estimates* estimates_;
    GroupSpeeds speeds_;
    std::map<SlotId, Group> groups_;
    std::map<JobId, Tenant> tenants_;
    std::map<KindId, bool> shows_steps_;  ///< For the kinds of which that is known.
    std::set<KindId> late_steppers_;      ///< Those that were at first taken to show none.
    std::set<SlotId> changed_;
    Verdicts verdicts_;
    bool has_news_ = false;
};

}  // namespace berth
