#include "policies/scheduling/admission.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "policies/ordering/reservation.hpp"
#include "policies/placement/fractions.hpp"
#include "policies/placement/packed.hpp"

namespace berth {
namespace {

/// How many jobs a reservation may turn away before the search for a short one ends.
constexpr std::size_t deepest_backfill = 1000;

/// Where age changes the order, it is looked at again when a job has aged by this share.
constexpr double ageing_per_review = 0.5;
constexpr Seconds shortest_review = 1;

/// How many reviews ahead preemptions are foreseen, which bounds the cost of asking.
constexpr int most_reviews_foreseen = 32;

class Walk {
public:
    Walk(const Situation& situation, FreeSlots& free) : at_(situation), free_(free) {}

    Admission run() {
        walk();
        result_.preempted.assign(evicted_.begin(), evicted_.end());
        return std::move(result_);
    }

    Time expected_start_of(const QueueKey& key) { return reserve_for(key).expected_start(); }

    /// Each review carries on from the slots that the earlier ones gave and took.
    std::vector<Wait> foresee(Time horizon) {
        std::vector<Wait> waits;
        for (int review = 0; review < most_reviews_foreseen && at_.now < horizon; ++review) {
            // A job that becomes overdue changes the order, so nothing is known beyond that.
            if (!at_.order.is_strict && at_.queue.would_favour(at_.now, cluster().slots.size())) {
                break;
            }
            const std::size_t known = result_.admitted.size();
            walk();
            note_preemptions(std::span(result_.admitted).subspan(known), waits);
            move_on_to_review();
        }
        return waits;
    }

private:
    void walk() {
        for (const auto& [demand, lane] : at_.queue.lanes()) turns_.emplace(*lane.begin(), &lane);
        while (!turns_.empty()) {
            const auto turn = turns_.extract(turns_.begin());
            const std::set<QueueKey>* lane = turn.mapped();
            const bool lane_goes_on = foreseen_.contains(turn.key().job) || consider(turn.key());
            if (lane == nullptr || !lane_goes_on) continue;
            if (const auto next = lane->upper_bound(turn.key()); next != lane->end()) {
                turns_.emplace(*next, lane);
            }
        }
    }

    void note_preemptions(std::span<const Admission::Entry> admitted, std::vector<Wait>& waits) {
        if (admitted.empty()) return;
        std::map<SlotId, JobId> tenants;
        for (const JobId id : evicted_) {
            for (const SlotId slot : at_.job_states.jobs[id].slots) tenants[slot] = id;
        }
        for (const auto& [id, slots] : admitted) {
            foreseen_.insert(id);
            const auto taken =
                std::ranges::find_if(slots, [&](SlotId slot) { return tenants.contains(slot); });
            if (taken == slots.end() || at_.job_states.jobs[id].is_running()) continue;
            waits.push_back({id, WaitReason::preempts, tenants[*taken], at_.now});
        }
    }

    void move_on_to_review() {
        at_.now = std::exchange(result_.review_at, never);
        if (at_.now == never) return;
        for (const JobId id : evicted_) turns_.emplace(at_.ranking.key(id, at_.now), nullptr);
        result_.refusals = {};
        preemptible_.reset();
        blockers_.clear();
        reserved_for_.reset();
        reservation_.reset();
        turned_away_ = 0;
    }

    [[nodiscard]] const JobProgress& job_of(const QueueKey& key) const {
        return at_.job_states.jobs[key.job];
    }
    [[nodiscard]] const Cluster& cluster() const { return at_.estimates.model().cluster; }

    /// False if no later job with the same demand can start either.
    bool consider(const QueueKey& key) {
        const JobProgress& job = job_of(key);
        const Demand& demand = job.request.demand;
        for (const JobId blocked : blockers_) {
            if (!compete(at_.job_states.jobs[blocked].request.demand, demand)) continue;
            refuse(key, WaitReason::behind, blocked);
            return false;
        }

        const bool can_stay = job.is_running() && has_room_at_home(job);
        std::optional<Slots> slots = can_stay ? job.slots : pack_or_recall(demand);
        std::vector<QueueKey> victims;
        if (!slots) slots = make_room(key, victims);
        if (slots && is_allowed(key, *slots)) {
            evict(victims);
            free_.take(*slots, demand);
            turned_away_from_.clear();
            evicted_.erase(key.job);
            lost_slots_.erase(key.job);
            if (!can_stay) result_.admitted.push_back({key.job, std::move(*slots)});
            if (!can_stay && job.is_running()) lost_slots_.insert(key.job);
            return true;
        }
        spare(victims);
        if (slots) {
            if (victims.empty() && !can_stay) turned_away_from_.try_emplace(demand, *slots);
            refuse(key, WaitReason::reserved, result_.refusals.next_to_start,
                   result_.refusals.expected_start);
            return ++turned_away_ < deepest_backfill;
        }
        refuse(key, why_not_packed(free_, demand));
        block(key);
        return false;
    }

    /// A sharer may stay beside its old neighbours, but not beside a job that has just come.
    [[nodiscard]] bool has_room_at_home(const JobProgress& job) const {
        const Demand& demand = job.request.demand;
        return free_.ram().covers(job.slots, demand.ram_per_slot) &&
               std::ranges::all_of(job.slots,
                                   [&](SlotId slot) { return free_.has_room(slot, demand); }) &&
               (!demand.shares ||
                std::ranges::count(result_.admitted, job.slots, &Admission::Entry::slots) == 0);
    }

    [[nodiscard]] std::optional<Slots> pack_or_recall(const Demand& demand) const {
        const auto known = turned_away_from_.find(demand);
        if (known != turned_away_from_.end()) return known->second;
        return demand.is_fractional() && at_.has_room_to_spread ? spread_fraction(free_, demand)
                                                                : pack(free_, demand);
    }

    void refuse(const QueueKey& key, WaitReason reason, std::optional<JobId> other = std::nullopt,
                Time until = never) {
        const JobProgress& job = job_of(key);
        const Demand& demand = job.request.demand;
        result_.refusals.entries.push_back(
            {demand,
             {key.job, reason, other, until, free_.count_in(demand.pool)},
             job.is_running()});
    }

    /// Jobs of different pools may still draw on the memory of one node.
    [[nodiscard]] bool compete(const Demand& first, const Demand& second) const {
        if (first.pool == second.pool || (first.ram_per_slot > 0 && second.ram_per_slot > 0)) {
            return true;
        }
        const auto& pools = cluster().pools;
        for (const SlotId slot : cluster().slots.ids()) {
            if (pools[first.pool][slot] && pools[second.pool][slot]) return true;
        }
        return false;
    }

    /// The running jobs that may be preempted now, as a heap with the last in order on top.
    std::vector<QueueKey>& preemptible() {
        if (preemptible_) return *preemptible_;
        std::vector<QueueKey>& keys = preemptible_.emplace();
        for (const JobId id : at_.job_states.checkpointers) {
            if (lost_slots_.contains(id)) continue;  // at an earlier review that was foreseen
            const JobProgress& job = at_.job_states.jobs[id];
            const Time settled = at_.estimates.settled_at(job);
            if (at_.now >= settled) keys.push_back(at_.ranking.key(id, at_.now));
            const Time aged =
                at_.now + std::max(shortest_review, ageing_per_review * job.attained_at(at_.now));
            for (const Time change :
                 {settled, job.favoured_until, at_.ranking.worsens_with_age() ? aged : never}) {
                if (change > at_.now) {
                    result_.review_at =
                        std::min(result_.review_at, std::max(change, at_.now + shortest_review));
                }
            }
        }
        std::ranges::make_heap(keys, std::less{});
        return keys;
    }

    [[nodiscard]] bool may_preempt(const QueueKey& key) const {
        return at_.order.preempts || key.is_overdue || key.priority > at_.lowest_priority;
    }

    /// Releases the slots of `victims`, as few as will do, or all there are if none will.
    std::optional<Slots> make_room(const QueueKey& key, std::vector<QueueKey>& victims) {
        if (!may_preempt(key)) return std::nullopt;
        const Demand& demand = job_of(key).request.demand;
        const Pool& pool = cluster().pools[demand.pool];
        std::vector<QueueKey>& heap = preemptible();
        std::vector<QueueKey> elsewhere;
        std::optional<Slots> slots;
        while (!slots && !heap.empty() && key < heap.front()) {
            std::ranges::pop_heap(heap, std::less{});
            const JobProgress& victim = job_of(heap.back());
            const bool helps =
                (demand.ram_per_slot > 0 && victim.ram_per_slot() > 0) ||
                std::ranges::any_of(victim.slots, [&](SlotId slot) { return pool[slot]; });
            (helps ? victims : elsewhere).push_back(heap.back());
            heap.pop_back();
            if (!helps) continue;
            free_.release(victim.slots, victim.request.demand);
            slots = pack(free_, demand);
        }
        for (const QueueKey& other : elsewhere) put_back(other);
        // As in PAL, the jobs behind a blocked one stay suspended.
        if (!slots && at_.order.is_strict && at_.order.preempts) {
            evict(std::exchange(victims, {}));
        }
        return slots;
    }

    void put_back(const QueueKey& key) {
        preemptible().push_back(key);
        std::ranges::push_heap(preemptible(), std::less{});
    }

    void evict(const std::vector<QueueKey>& victims) {
        for (const QueueKey& victim : victims) {
            evicted_.insert(victim.job);
            lost_slots_.insert(victim.job);
            turns_.emplace(victim, nullptr);
        }
    }

    void spare(const std::vector<QueueKey>& victims) {
        for (const QueueKey& victim : victims) {
            free_.take(job_of(victim).slots, job_of(victim).request.demand);
            put_back(victim);
        }
    }

    [[nodiscard]] Time expected_end(const JobProgress& job, const Slots& slots) const {
        const std::optional<Seconds> left = job.work_left(at_.now);
        const Time timed_out = std::min(job.started, at_.now) + job.request.timeout;
        if (!left) return timed_out;
        const double factor =
            job.is_running() ? job.factor / job.pace : at_.estimates.factor_on(job, slots);
        const Sensitivity sensitivity = at_.estimates.sensitivity_of(job.request);
        return std::min(
            timed_out,
            at_.now + *left * factor * at_.estimates.model().slowdown(sensitivity, slots));
    }

    [[nodiscard]] bool binds(const QueueKey& blocked, int later_priority) const {
        return at_.order.always_reserves || blocked.is_overdue || blocked.priority > later_priority;
    }

    void block(const QueueKey& key) {
        if (at_.order.is_strict) blockers_.push_back(key.job);
        if (at_.order.is_strict || reserved_for_ || !binds(key, at_.lowest_priority)) return;
        reserved_for_ = key;
        result_.refusals.next_to_start = key.job;
        result_.refusals.expected_start = reservation_.emplace(reserve_for(key)).expected_start();
    }

    Reservation reserve_for(const QueueKey& key) {
        std::set<JobId> behind;
        for (const QueueKey& running : preemptible()) {
            if (key < running) behind.insert(running.job);
        }
        std::vector<Release> releases;
        for (const JobId id : at_.job_states.holders) {
            const JobProgress& job = at_.job_states.jobs[id];
            if (lost_slots_.contains(id)) continue;
            const bool is_overrun = job.work_at(at_.now) > job.request.estimate.value_or(never);
            releases.push_back({behind.contains(id) ? at_.now : expected_end(job, job.slots),
                                &job.slots, &job.request.demand, is_overrun});
        }
        for (const auto& [id, slots] : result_.admitted) {
            const JobProgress& job = at_.job_states.jobs[id];
            releases.push_back({expected_end(job, slots), &slots, &job.request.demand});
        }
        return {cluster(), free_, job_of(key).request.demand, std::move(releases)};
    }

    /// A job that checkpoints can be preempted for the reserved one, though only after its minimum
    /// turn. A stream of them could thus keep an overdue job from its slots or memory for ever.
    [[nodiscard]] static bool can_give_way(const JobProgress& job, const QueueKey& reserved) {
        return job.request.checkpoints && (job.is_running() || !reserved.is_overdue);
    }

    bool is_allowed(const QueueKey& key, const Slots& slots) {
        const JobProgress& job = job_of(key);
        if (!reserved_for_ || !reservation_ || !binds(*reserved_for_, key.priority) ||
            can_give_way(job, *reserved_for_)) {
            return true;
        }
        return reservation_->admit(slots, job.request.demand.ram_on(slots.size()),
                                   expected_end(job, slots));
    }

    Situation at_;
    FreeSlots& free_;
    /// Each lane's next job, and the evicted jobs, which have no lane.
    std::map<QueueKey, const std::set<QueueKey>*> turns_;
    std::optional<std::vector<QueueKey>> preemptible_;
    std::set<JobId> evicted_;
    std::set<JobId> lost_slots_;   ///< The evicted, and those of them that found other slots.
    std::set<JobId> foreseen_;     ///< The jobs that earlier foreseen reviews admitted.
    std::vector<JobId> blockers_;  ///< The blocked jobs that a strict order lets no rival pass.
    std::optional<QueueKey> reserved_for_;
    std::optional<Reservation> reservation_;
    std::size_t turned_away_ = 0;
    /// The slots that each lane was refused since the last admission, and so would be packed again.
    std::map<Demand, Slots> turned_away_from_;
    Admission result_;
};

}  // namespace

WaitReason why_not_packed(const FreeSlots& free, const Demand& demand) {
    if (free.count_in(demand.pool) < demand.slots) return WaitReason::slots_busy;
    const bool lacks_only_ram = demand.ram_per_slot > 0 && pack(free, demand.without_ram());
    return lacks_only_ram ? WaitReason::ram : WaitReason::shape;
}

Admission admit(const Situation& situation, FreeSlots& free) {
    return Walk(situation, free).run();
}

Time expected_start_of(const QueueKey& key, const Situation& situation, FreeSlots free) {
    return Walk(situation, free).expected_start_of(key);
}

std::vector<Wait> foresee_preemptions(const Situation& situation, FreeSlots free, Time horizon) {
    return Walk(situation, free).foresee(horizon);
}

}  // namespace berth
