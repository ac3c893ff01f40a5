#include "policies/scheduling/planner.hpp"

#include <algorithm>
#include <iomanip>
#include <iterator>
#include <numeric>
#include <sstream>

#include "policies/placement/explain.hpp"
#include "policies/placement/packed.hpp"
#include "policies/scheduling/weights.hpp"

namespace berth {
namespace {

/// Where running jobs hold more slots than the first, joint placement reconsiders them in turn, the
/// second at a time, so that a decision does not grow with the cluster.
constexpr std::size_t most_slots_all_movable = 256;
constexpr std::size_t slots_movable_in_turn = 16;

/// A turn searches all the free slots, so where those are many it waits for more to be freed.
constexpr std::size_t free_slots_searched_per_freed = 64;

/// No job moves for less than this share of its speed: next to nothing if restarts are free, and
/// else more than the noise in a score.
constexpr double least_gain_if_free = 1e-4;
constexpr double least_gain = 0.03;

/// Besides the shared slots that have changed, a decision looks at this many of the others in turn.
constexpr std::size_t shared_slots_looked_at = 64;

}  // namespace

Planner::Planner(const Policy& policy, JobStates& job_states, Estimates& estimates,
                 Neighbours& neighbours)
    : policy_(&policy),
      job_states_(&job_states),
      estimates_(&estimates),
      neighbours_(&neighbours),
      free_(estimates.model().cluster),
      unretired_(free_),
      matcher_(policy, job_states, estimates, neighbours),
      ranking_(policy, job_states, estimates),
      queue_(job_states, ranking_),
      placer_(policy.placement, estimates.model().scores, policy.bin_count, policy.seed),
      random_(policy.seed),
      batch_{.later_ranks = IdVector<ClassId, std::size_t>(estimates.model().scores.size())} {}

void Planner::note_submitted(JobId id) {
    free_.index_new_pools();
    ranking_.note_submitted(id);
    if (!job_states_->jobs[id].request.past.outcome) note_pending(id);
    count_as_later(id, true);

    // Once jobs are seen to keep arriving, those so far stand for the ones that are yet to come.
    if (job_states_->jobs[id].submitted == job_states_->jobs[JobId{}].submitted) return;
    for (; stand_ins_ <= index_of(id); ++stand_ins_) {
        const auto earlier = id_at<JobId>(stand_ins_);
        if (!job_states_->jobs[earlier].request.past.outcome) count_as_later(earlier, true);
    }
}

/// A job that was over before it was submitted may be a mere placeholder for its id, so its request
/// counts only if it is revived.
void Planner::note_pending(JobId id) {
    ranking_.note_pending(id);
    matcher_.note_pending(id);
    lowest_priority_ = std::min(lowest_priority_, job_states_->jobs[id].request.priority);
}

void Planner::count_as_later(JobId id, bool is_later) {
    const JobRequest& request = job_states_->jobs[id].request;

    const auto count = [&](std::size_t& sum, std::size_t amount) {
        sum = is_later ? sum + amount : sum - amount;
    };
    count(batch_.later_ranks[request.job_class], request.demand.slots);
    count(batch_.later_wide_jobs, request.demand.slots > 1 ? 1 : 0);
}

void Planner::enqueue(JobId id, Time now, bool returns) {
    if (returns) count_as_later(id, true);
    if (job_states_->jobs[id].request.past.outcome) note_pending(id);
    job_states_->jobs[id].forget_plan();
    queue_.push(id, now);
    matcher_.note_change();
}

bool Planner::note_news() {
    matcher_.note_change();
    return matcher_.is_needed() || !neighbours_->groups().empty();
}

void Planner::dequeue(JobId id) {
    queue_.erase(id);
    matcher_.note_change();
    job_states_->jobs[id].favoured_until = -never;
}

void Planner::release(JobId id, bool is_complete, Time now) {
    JobProgress& job = job_states_->jobs[id];
    ranking_.note_end(id, is_complete);
    job.favoured_until = -never;
    is_unsettled_ = is_unsettled_ || !job.slots.empty();
    slots_freed_ += job.slots.size();
    neighbours_->leave(id, now);
    free_.release(std::exchange(job.slots, {}), job.request.demand);
    job_states_->holders.erase(id);
    matcher_.note_change();
}

void Planner::withdraw(SlotId slot) {
    free_.bar(slot);
    matcher_.set_in_service(slot, false);
}

void Planner::restore(SlotId slot) {
    if (!unretired_.has(slot)) return;
    free_.unbar(slot);
    matcher_.set_in_service(slot, true);
}

std::vector<JobId> Planner::retire(SlotId slot) {
    withdraw(slot);
    unretired_.bar(slot);
    if (has_steered_jobs()) {
        queue_.revise(decided_at_, [&](const std::vector<JobId>& waiting) {
            for (const JobId id : waiting) job_states_->jobs[id].forget_plan();
        });
    }
    std::vector<JobId> misfits;
    for (const auto& [demand, lane] : queue_.lanes()) {
        if (could_fit(demand)) continue;
        for (const QueueKey& key : lane) misfits.push_back(key.job);
    }
    return misfits;
}

bool Planner::could_fit(const Demand& demand) {
    if (unretired_.count() == estimates_->model().cluster.slots.size()) return true;
    unretired_.index_new_pools();
    return pack(unretired_, demand).has_value();
}

std::vector<JobId> Planner::holders_of(SlotId slot) const {
    std::vector<JobId> holders;
    std::ranges::copy_if(job_states_->holders, std::back_inserter(holders), [&](JobId id) {
        return std::ranges::binary_search(job_states_->jobs[id].slots, slot);
    });
    return holders;
}

void Planner::unsettle(JobId concerned) {
    // The other policies go by no score, or by the bins that they started with.
    if (policy_->placement != PlacementPolicy::joint) return;
    is_unsettled_ = true;
    concerned_.insert(concerned);
}

bool Planner::has_steered_jobs() const {
    return std::ranges::any_of(queue_.lanes(), [&](const auto& lane) {
        return job_states_->jobs[lane.second.begin()->job].planned_slowdown > 0 ||
               job_states_->jobs[lane.second.rbegin()->job].planned_slowdown > 0;
    });
}

/// Whether some job has enough free slots, but not in the shape or on the nodes that it needs.
bool Planner::waits_for_a_shape() const {
    return std::ranges::any_of(queue_.lanes(), [&](const auto& lane) {
        return (lane.first.shape == Shape::even || lane.first.ram_per_slot > 0) &&
               lane.first.slots <= free_.count_in(lane.first.pool);
    });
}

Situation Planner::situation_at(Time now) {
    const auto is_like_the_first = [&](const auto& lane) {
        const Demand& first = queue_.lanes().begin()->first;
        return lane.first.in(first.pool) == first;
    };
    const std::size_t later_ranks =
        std::reduce(batch_.later_ranks.begin(), batch_.later_ranks.end());
    const bool all_are_alike = queue_.size() > 0 &&
                               later_ranks == queue_.size() * queue_.lanes().begin()->first.slots &&
                               std::ranges::all_of(queue_.lanes(), is_like_the_first);
    return {now,
            rule_of(policy_->order),
            lowest_priority_,
            *job_states_,
            *estimates_,
            queue_,
            ranking_,
            all_are_alike};
}

void Planner::revise_queue(Time now, Decision& decision) {
    const auto stop = [&](JobId id, StopCause cause) {
        JobProgress& job = job_states_->jobs[id];
        if (!job.is_running() || job.is_leaving) return;
        job.is_leaving = job.is_returning = true;
        job_states_->checkpointers.erase(id);
        decision.stopped.emplace_back(id, cause);
    };
    const Neighbours::Verdicts verdicts = neighbours_->take_verdicts();
    for (const JobId id : verdicts.losers) stop(id, StopCause::parted);
    if (!matcher_.is_due(now, queue_.size())) {
        queue_.refresh(now);
        return;
    }
    ranking_.note_ready();
    std::vector<Matcher::Stop> stops;
    queue_.revise(now, [&](const std::vector<JobId>& waiting) {
        stops = matcher_.plan(now, waiting, verdicts.others);
    });
    free_.index_new_pools();
    for (const auto& [id, pool] : stops) {
        if (!job_states_->jobs[id].request.checkpoints) {
            stop(id, StopCause::parted);
        } else if (!pool || !move_to_free_slots(id, *pool, now, decision)) {
            stop(id, StopCause::preempted);
        }
    }
}

bool Planner::move_to_free_slots(JobId id, PoolId pool, Time now, Decision& decision) {
    JobProgress& job = job_states_->jobs[id];
    std::optional<Slots> slots = pack(free_, job.request.demand.in(pool));
    if (!slots) return false;
    std::ostringstream reason;
    reason << std::fixed << std::setprecision(2) << "moved from a slowdown of " << job.slowdown
           << " to one of " << estimates_->slowdown_of(job, *slots)
           << ", so that the jobs end sooner";
    job.request.demand.pool = pool;
    free_.release(job.slots, job.request.demand);
    free_.take(*slots, job.request.demand);
    job_states_->checkpointers.erase(id);
    grant(id, std::move(*slots), reason.str(), now, decision);
    return true;
}

void Planner::grant(JobId id, Slots slots, std::string reason, Time now, Decision& decision) {
    JobProgress& job = job_states_->jobs[id];
    job.slots = std::move(slots);
    job.planned_turn.reset();
    if (!satisfies(estimates_->model().cluster, job.slots, job.request.demand)) job.forget_plan();

    job_states_->holders.insert(id);
    neighbours_->enter(id, now);
    decision.granted.push_back({id, std::move(reason)});
}

void Planner::fill_shared_slots(const Situation& situation, Decision& decision) {
    std::set<SlotId> slots = neighbours_->take_changed();
    const auto& groups = neighbours_->groups();
    auto next = groups.upper_bound(last_shared_looked_at_);
    for (std::size_t i = 0; i < std::min(groups.size(), shared_slots_looked_at); ++i, ++next) {
        if (next == groups.end()) next = groups.begin();
        slots.insert(last_shared_looked_at_ = next->first);
    }
    // The slots fill evenly, a job at a time.
    for (std::size_t tenants = 1; tenants < policy_->most_sharers && !slots.empty(); ++tenants) {
        std::erase_if(slots, [&](SlotId slot) {
            const std::size_t count = groups.at(slot).jobs.size();
            if (count > tenants) return false;
            auto join = choose_newcomer(slot, situation, *neighbours_, free_,
                                        matcher_.partners_at(situation.now));
            if (!join) return true;
            queue_.serve(join->job, situation.now);
            count_as_later(join->job, false);
            free_.take({slot}, job_states_->jobs[join->job].request.demand);
            grant(join->job, {slot}, std::move(join->reason), situation.now, decision);
            return false;
        });
    }
}

/// A job that is offered other slots gets them in the next decision, at the same moment.
void Planner::offer_idle_slots(Time now, Decision& decision) {
    std::vector<Matcher::Offer> offers = matcher_.offers(free_, queue_);
    if (offers.empty() && !decision.is_partial) {
        if (const auto offer = matcher_.offer_of_leftovers(free_, queue_, now)) {
            offers.push_back(*offer);
        }
    }
    free_.index_new_pools();
    for (const auto& [id, pool, slowdown] : offers) {
        queue_.redirect(id, pool, slowdown, now);
        decision.is_partial = true;
    }
}

Decision Planner::decide(Time now) {
    Decision decision;
    revise_queue(now, decision);
    const Situation situation = situation_at(now);
    if (!situation.order.is_strict) {
        queue_.favour_overdue(now, estimates_->model().cluster.slots.size());
    }
    Admission admission = admit(situation, free_);
    refusals_ = std::move(admission.refusals);
    decided_at_ = now;

    for (const JobId id : admission.preempted) {
        job_states_->jobs[id].slots.clear();
        job_states_->holders.erase(id);
        job_states_->checkpointers.erase(id);
        neighbours_->leave(id, now);
    }
    batch_.placements.clear();
    for (auto& [id, slots] : admission.admitted) {
        if (!job_states_->jobs[id].is_running()) {
            queue_.serve(id, now);
            count_as_later(id, false);
        }
        neighbours_->leave(id, now);
        // The placer deals out whole slots.
        if (job_states_->jobs[id].request.demand.is_fractional()) {
            const char* reason = situation.has_room_to_spread
                                     ? "a part of the emptiest slot"
                                     : "a part of the fullest slot that has room";
            grant(id, std::move(slots), reason, now, decision);
        } else {
            batch_.placements.push_back(placement_of(id, std::move(slots), now));
        }
    }

    decision.preempted = std::move(admission.preempted);
    const bool redraws = rule_of(policy_->placement).redraws_each_round && policy_->round &&
                         !job_states_->holders.empty();
    if (std::exchange(is_unsettled_, false) || redraws || !batch_.placements.empty() ||
        !decision.preempted.empty()) {
        place(situation, decision);
    }
    // Placing a batch can leave room of a shape that admission did not see.
    decision.is_partial =
        !decision.granted.empty() && decision.preempted.empty() && waits_for_a_shape();
    offer_idle_slots(now, decision);
    if (!decision.is_partial) fill_shared_slots(situation, decision);

    decision.review_at = std::min(admission.review_at,
                                  matcher_.review_at(now, free_.count() > 0 && has_steered_jobs()));
    const bool depends_on_time = rule_of(policy_->placement).redraws_each_round ||
                                 (situation.order.is_strict && situation.order.preempts) ||
                                 (ranking_.worsens_with_age() && queue_.size() > 0);
    if (policy_->round && depends_on_time && !job_states_->holders.empty()) {
        decision.review_at = now + *policy_->round;
    }
    return decision;
}

Placement Planner::placement_of(JobId id, Slots slots, Time now) const {
    const JobProgress& job = job_states_->jobs[id];
    Placement placement{id, estimates_->sensitivity_of(job.request), job.request.demand,
                        std::move(slots)};
    placement.stays_put = !job.request.checkpoints;
    if (!job.is_running()) return placement;

    // With no estimate, a job is expected to run for as long again as it has.
    const Seconds restart = estimates_->restart_cost_of(job.request);
    const Seconds ahead = job.work_left(now).value_or(job.work_at(now)) * job.slowdown;
    placement.home = job.slots;
    placement.move_loss = restart == 0
                              ? least_gain_if_free
                              : least_gain + (1 - least_gain) * restart / std::max(restart, ahead);
    return placement;
}

std::vector<JobId> Planner::choose_movable(Time now) {
    std::set<JobId> chosen = std::exchange(concerned_, {});
    if (rule_of(policy_->placement).is_sticky) return {};
    const std::set<JobId>& all = job_states_->checkpointers;
    const std::size_t held = estimates_->model().cluster.slots.size() - free_.count();
    if (policy_->placement != PlacementPolicy::joint || held <= most_slots_all_movable) {
        chosen = all;
    } else if (slots_freed_ * free_slots_searched_per_freed >= free_.count()) {
        slots_freed_ = 0;
        auto next = all.upper_bound(last_looked_at_);
        for (std::size_t slots = 0, left = all.size(); slots < slots_movable_in_turn && left > 0;
             ++next, --left) {
            if (next == all.end()) next = all.begin();
            chosen.insert(last_looked_at_ = *next);
            slots += job_states_->jobs[*next].slots.size();
        }
    }
    for (const Placement& placed : batch_.placements) chosen.erase(placed.job);
    std::erase_if(chosen, [&](JobId id) {
        const JobProgress& job = job_states_->jobs[id];
        return !all.contains(id) || now < estimates_->settled_at(job) ||
               job.request.demand.is_fractional() || neighbours_->has_neighbours(id);
    });
    return {chosen.begin(), chosen.end()};
}

void Planner::place(const Situation& situation, Decision& decision) {
    const Time now = situation.now;
    std::vector<Placement>& placements = batch_.placements;
    for (const JobId id : choose_movable(now)) {
        placements.push_back(placement_of(id, job_states_->jobs[id].slots, now));
    }
    if (placements.empty()) return;
    for (Placement& placement : placements) {
        if (queue_.size() == 0 && placement.home.empty()) {
            placement.demand.pool = matcher_.leeway_of(placement.job);
        }
        // An overdue job, or one on a slot that rests, may be where no plan put it.
        if (!satisfies(estimates_->model().cluster, placement.slots, placement.demand)) {
            placement.demand.pool = job_states_->jobs[placement.job].asked_pool;
        }
    }
    free_.index_new_pools();
    if (policy_->placement == PlacementPolicy::joint) {
        weigh(batch_, situation, random_);
    } else if (!rule_of(policy_->placement).is_sticky) {
        std::map<JobId, QueueKey> keys;
        for (const Placement& placement : placements) {
            keys[placement.job] = ranking_.key_if_waiting(placement.job, now);
        }
        std::ranges::sort(placements, std::less{},
                          [&](const Placement& placement) { return keys[placement.job]; });
    }
    placer_.place(estimates_->model(), free_, batch_);

    std::erase_if(placements,
                  [](const Placement& placement) { return placement.slots == placement.home; });
    for (Placement& placement : placements) {
        placement.demand.pool = job_states_->jobs[placement.job].asked_pool;
    }
    std::vector<std::string> reasons = reasons_for(batch_);
    for (const Placement& placement : placements) neighbours_->leave(placement.job, now);
    for (std::size_t i = 0; i < placements.size(); ++i) {
        const JobId id = placements[i].job;
        if (policy_->gives_reasons && matcher_.is_trial(id)) {
            reasons[i] = "to measure its sweep on this kind of slot";
        }
        grant(id, placements[i].slots, std::move(reasons[i]), now, decision);
    }
}

std::vector<std::string> Planner::reasons_for(const Batch& granted) {
    if (!policy_->gives_reasons) return std::vector<std::string>(granted.placements.size());
    for (const Placement& job : granted.placements) {
        free_.release(job.slots, job.demand);
    }
    std::vector<std::string> reasons =
        explain(estimates_->model(), free_, granted, policy_->placement);
    for (const Placement& job : granted.placements) free_.take(job.slots, job.demand);
    return reasons;
}

}  // namespace berth
