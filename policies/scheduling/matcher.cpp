#include "policies/scheduling/matcher.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <ranges>
#include <span>
#include <utility>

#include "policies/placement/packed.hpp"

namespace berth {
namespace {

/// Up to this many jobs and slots are planned at every change, and only then are any stopped for
/// it.
constexpr std::size_t small_plan = 512;

/// Beyond that, a change pays for planning this many, and so does this much of the jobs' own time.
constexpr std::size_t planned_per_change = 256;
constexpr std::size_t planned_per_change_in_haste = 8;
constexpr Seconds time_per_job_planned = 1e-3;

/// A plan covers this many jobs for each slot, fewer on a large cluster, and at least this part of
/// the queue.
constexpr std::size_t window_per_slot = 32;
constexpr std::size_t largest_deep_window = 16'384;
constexpr std::size_t least_window_per_slot = 2;
constexpr std::size_t windows_in_the_queue = 32;

/// A job that can be moved starts on the wrong tier rather than wait for this many of its restarts.
constexpr double longest_wait_in_restarts = 2 * least_run_in_restarts;

constexpr std::size_t gangs_that_spare_a_straggler = 8;
constexpr double equally_fast = 1.02;
constexpr double error_of_a_length = 0.1;

constexpr Seconds shortest_plan_review = 0.5;
constexpr double lateness_before_a_review = 1.1;

}  // namespace

Matcher::Matcher(const Policy& policy, JobStates& job_states, Estimates& estimates,
                 const Neighbours& neighbours)
    : policy_(&policy),
      order_(&rule_of(policy.order)),
      job_states_(&job_states),
      estimates_(&estimates),
      neighbours_(&neighbours),
      tiers_(estimates.cluster(), estimates.devices()),
      trials_(job_states, estimates),
      random_(policy.seed),
      is_enabled_(policy.placement == PlacementPolicy::joint &&
                  (order_->plans_the_batch || order_->goes_by_size)) {}

void Matcher::note_pending(JobId id) {
    const JobProgress& job = job_states_->jobs[id];
    if (!is_enabled_ || job.request.is_standing) return;
    tiers_.note(job.asked());
    widest_ = std::max(widest_, job.request.demand.slots);
    has_sharers_ |= job.request.demand.shares;
    has_immovables_ |= !job.request.checkpoints;
}

void Matcher::note_start(JobId id) {
    const JobProgress& job = job_states_->jobs[id];
    has_immovables_ |= !job.request.checkpoints && !job.request.is_standing;
    if (is_needed() && estimates_->has_doubtful_scores(job.request)) trials_.note_start(job);
}

void Matcher::set_slow(SlotId slot, bool is_slow) {
    tiers_.set_slow(slot, is_slow);
    note_change();
}

void Matcher::set_in_service(SlotId slot, bool is_in_service) {
    tiers_.set_in_service(slot, is_in_service);
    note_change();
}

bool Matcher::is_needed() {
    if (!is_enabled_) return false;
    if (tiers_.update()) {
        impatient_.clear();
        first_turns_.clear();
    }
    // Placement moves jobs that checkpoint off a few stragglers well enough. On a large cluster,
    // those matter only to the last wave of other jobs. Wide gangs cannot spare them, as two of 32
    // need all of 64.
    const std::size_t slots = estimates_->model().cluster.slots.size();
    const bool minds_stragglers = has_immovables_ &&
                                  widest_ * gangs_that_spare_a_straggler <= slots &&
                                  (slots <= small_plan || waiting_count_ <= slots / 2);
    const bool is_uneven =
        tiers_.offer_a_choice() && (minds_stragglers || !tiers_.differ_only_by_stragglers());
    return !tiers_.all().empty() && (has_sharers_ || is_uneven);
}

bool Matcher::is_due(Time now, std::size_t waiting_count) {
    waiting_count_ = waiting_count;
    if (!is_needed()) return !plan_.lists.empty();
    if (now >= review_at_) return true;
    const std::size_t size = waiting_count + estimates_->model().cluster.slots.size();
    if (changes_ == 0 || (waiting_count == 0 && job_states_->checkpointers.empty())) return false;
    const bool has_had_time = now - planned_at_ >= time_per_job_planned * static_cast<double>(size);
    return size <= small_plan || job_states_->holders.empty() ||
           changes_ * (has_had_time ? planned_per_change : planned_per_change_in_haste) >= size;
}

/// A long queue is planned by a sample that has each sweep in proportion, its longest jobs first.
std::vector<JobId> Matcher::choose_window(std::vector<JobId> waiting) {
    const std::size_t slots = estimates_->model().cluster.slots.size();
    const std::size_t size =
        std::max({small_plan, std::min(window_per_slot * slots, largest_deep_window),
                  least_window_per_slot * slots, waiting.size() / windows_in_the_queue});
    if (waiting.size() <= size) return waiting;
    const auto urgency_of = [&](JobId id) {
        const JobProgress& job = job_states_->jobs[id];
        const Seconds length = estimates_->length_of(job).value_or(0);
        return order_->plans_the_batch ? length + job.chain_after : -length;
    };
    std::map<KindId, std::vector<std::pair<double, JobId>>> sweeps;
    for (const JobId id : waiting) {
        sweeps[order_->plans_the_batch ? job_states_->jobs[id].request.kind : KindId{}]
            .emplace_back(-urgency_of(id), id);
    }
    std::vector<std::tuple<int, double, double, JobId>> turns;
    turns.reserve(waiting.size());
    for (auto& [kind, members] : sweeps) {
        std::ranges::sort(members);
        for (std::size_t i = 0; i < members.size(); ++i) {
            const auto [key, id] = members[i];
            turns.emplace_back(-job_states_->jobs[id].request.priority,
                               static_cast<double>(i) / static_cast<double>(members.size()), key,
                               id);
        }
    }
    std::ranges::nth_element(turns, turns.begin() + static_cast<std::ptrdiff_t>(size));
    for (const auto& turn : std::span(turns).subspan(size)) {
        job_states_->jobs[std::get<JobId>(turn)].is_deferred = order_->plans_the_batch;
    }
    waiting.resize(size);
    std::transform(turns.begin(), turns.begin() + std::ssize(waiting), waiting.begin(),
                   [](const auto& turn) { return std::get<JobId>(turn); });
    std::ranges::sort(waiting);
    return waiting;
}

/// Lengths are rough, so a job that is near its end is left alone. One of unknown length may be,
/// and is moved only to a slot that nothing else wants.
bool Matcher::has_far_to_go(const JobProgress& job, bool is_queue_empty) const {
    const std::optional<Seconds> length = estimates_->length_of(job);
    if (!length) return is_queue_empty;
    return std::abs(*length - job.work_at(planned_at_)) > error_of_a_length * *length;
}

/// Between priorities, it is for admission to preempt.
std::set<JobId> Matcher::stoppable(const std::vector<JobId>& waiting,
                                   const std::set<JobId>& on_trial) const {
    std::set<JobId> jobs = on_trial;
    std::ranges::copy_if(job_states_->checkpointers, std::inserter(jobs, jobs.end()),
                         [&](JobId id) {
                             return job_states_->jobs[id].is_movable_by_plan() &&
                                    has_far_to_go(job_states_->jobs[id], waiting.empty());
                         });
    std::erase_if(jobs, [&](JobId id) {
        const JobProgress& job = job_states_->jobs[id];
        return !job.is_running() || job.favoured_until > planned_at_;
    });
    std::set<int> priorities;
    for (const JobId id : waiting) priorities.insert(job_states_->jobs[id].request.priority);
    for (const JobId id : jobs) priorities.insert(job_states_->jobs[id].request.priority);
    return priorities.size() > 1 ? std::set<JobId>{} : jobs;
}

/// Placement knows nothing of the plan, so it may move a job only within the job's tiers. No plan
/// moves a gang, so once nothing waits, placement may take one to any tier that is as fast.
void Matcher::confine_running(bool is_queue_empty) {
    for (const JobId id : job_states_->holders) {
        JobProgress& job = job_states_->jobs[id];
        job.forget_plan();
        if (job.is_running()) {
            job.correct_factor(planned_at_, estimates_->factor_on(job, job.slots));
        }
        if (!options_ || !job.request.checkpoints || job.request.is_standing) continue;
        TierSet tiers = 0;
        for (const SlotId slot : job.slots) {
            if (const auto tier = tiers_.of(slot)) tiers |= only_tier(*tier);
        }
        const double slowdown = job.slowdown * job.pace;
        for (const Timetable::Option& option : options_->of(job)) {
            if (is_queue_empty && job.slots.size() > 1 && option.slowdown < slowdown) {
                tiers |= option.tiers;
            }
        }
        if (tiers == 0) continue;
        job.request.demand.pool = tiers_.pool_of(tiers);
        job.planned_slowdown = static_cast<float>(slowdown);
    }
}

std::vector<Matcher::Stop> Matcher::plan(Time now, const std::vector<JobId>& waiting,
                                         const std::set<JobId>& on_trial) {
    planned_at_ = now;
    review_at_ = never;
    offered_leftovers_.clear();
    impatient_.clear();
    first_turns_.clear();
    for (const JobId id : waiting) job_states_->jobs[id].forget_plan();
    const Plan earlier = std::exchange(plan_, {});
    options_ = is_needed() ? std::make_unique<TierOptions>(tiers_, *estimates_) : nullptr;
    confine_running(waiting.empty());
    if (!options_) return {};

    // An overdue job takes whatever comes free first.
    std::vector<JobId> jobs;
    std::ranges::copy_if(waiting, std::back_inserter(jobs), [&](JobId id) {
        return !job_states_->jobs[id].request.is_standing &&
               job_states_->jobs[id].favoured_until <= now;
    });
    const bool is_small = waiting.size() + estimates_->model().cluster.slots.size() <= small_plan;
    PlanInput input{
        now,
        order_->plans_the_batch ? Timetable::Aim::last_finish : Timetable::Aim::mean_finish,
        *job_states_,
        *estimates_,
        *neighbours_,
        trials_,
        tiers_,
        *options_,
        choose_window(std::move(jobs)),
        {},
        earlier.lists};
    if (is_small) input.stoppable = stoppable(waiting, on_trial);
    for (const JobId id : job_states_->holders) {
        if (job_states_->jobs[id].is_returning) input.waiting.push_back(id);
    }
    input.changes = std::max<std::size_t>(std::exchange(changes_, 0), 1);
    input.effort_scale = policy_->planning_effort;
    if (input.waiting.empty() && input.stoppable.empty()) return {};
    plan_ = draft_plan(input, random_);

    adopt_turns(is_small);
    std::vector<Stop> stops;
    stops.reserve(plan_.stops.size());
    for (const auto& [id, tiers] : plan_.stops) {
        stops.push_back({id, tiers != 0 ? std::optional(tiers_.pool_of(tiers)) : std::nullopt});
    }
    return stops;
}

void Matcher::adopt_turns(bool is_small) {
    const std::size_t scouts = send_scouts_first();
    std::map<const TierOptions::Options*, JobId> leaders;
    for (std::uint32_t turn = 0; const Plan::Entry& entry : plan_.waiting) {
        const JobProgress& job = job_states_->jobs[entry.job];
        if (job.is_returning) continue;
        const bool has_turn =
            std::cmp_less(&entry - plan_.waiting.data(), scouts) ||
            (!plan_.has_gangs && (order_->plans_the_batch || !job.request.checkpoints));
        adopt(entry, has_turn ? std::optional(turn++) : std::nullopt);
        if (entry.start == 0) first_turns_[entry.job] = &entry;
        const bool can_go_meanwhile =
            is_small && job.is_movable_by_plan() &&
            entry.start > longest_wait_in_restarts * estimates_->restart_cost_of(job.request);
        if (!entry.is_known || job.request.has_successor || can_go_meanwhile) {
            impatient_[leaders.try_emplace(entry.options, entry.job).first->second].push_back(
                &entry);
        }
    }
}

/// A sweep of unknown length is planned by a guess until a member has ended, so one goes early, as
/// do trials. Returns how many of the plan's first jobs those are.
std::size_t Matcher::send_scouts_first() {
    std::map<SizeGroup, std::vector<JobId>> unknown;
    for (const Plan::Entry& entry : plan_.waiting) {
        if (!entry.is_known) {
            unknown[job_states_->jobs[entry.job].size_group()].push_back(entry.job);
        }
    }
    for (const JobId id : job_states_->holders) unknown.erase(job_states_->jobs[id].size_group());
    for (const Plan::Entry& entry : plan_.waiting) {
        if (entry.is_trial) unknown.erase(job_states_->jobs[entry.job].size_group());
    }
    std::set<JobId> scouts;
    for (const auto& [group, members] : unknown) {
        if (members.size() > 1 && order_->plans_the_batch) scouts.insert(members.front());
    }
    const auto others = std::ranges::stable_partition(plan_.waiting, [&](const Plan::Entry& entry) {
        return entry.is_trial || scouts.contains(entry.job);
    });
    return plan_.waiting.size() - others.size();
}

void Matcher::adopt(const Plan::Entry& entry, std::optional<std::uint32_t> turn) {
    JobProgress& job = job_states_->jobs[entry.job];
    const Timetable::Option& option = (*entry.options)[entry.option];
    job.request.demand.pool = tiers_.pool_of(option.tiers);
    job.planned_slowdown = static_cast<float>(option.slowdown);
    job.planned_turn = turn;
}

std::vector<Matcher::Offer> Matcher::offers(const FreeSlots& free, const ReadyQueue& queue) {
    const auto is_returning = [&](const Plan::Stop& stop) {
        return job_states_->jobs[stop.job].is_returning;
    };
    if (!is_needed() || free.count() == 0 || impatient_.empty() ||
        std::ranges::any_of(plan_.stops, is_returning)) {
        return {};
    }

    // The jobs that lose least by the other tier go first.
    std::multimap<double, std::pair<JobId, Timetable::Option>> detours;
    for (auto& [leader, entries] : impatient_) {
        while (!entries.empty() && !queue.key_of(entries.front()->job)) entries.pop_front();
        if (entries.empty()) continue;
        const TierOptions::Options& options = *entries.front()->options;
        for (const Timetable::Option& option : options) {
            detours.emplace(option.slowdown / options.front().slowdown, std::pair(leader, option));
        }
    }
    std::vector<Offer> offers;
    std::map<PoolId, std::size_t> offered;
    for (const auto& [loss, detour] : detours) {
        const PoolId pool = tiers_.pool_of(detour.second.tiers);
        for (auto& entries = impatient_[detour.first]; !entries.empty(); entries.pop_front()) {
            const JobId id = entries.front()->job;
            if (!queue.key_of(id)) continue;
            const Demand demand = job_states_->jobs[id].request.demand.in(pool);
            if (!free.has_index(pool) || offered[pool] + demand.slots > free.count_in(pool) ||
                !pack(free, demand)) {
                break;
            }
            offered[pool] += demand.slots;
            offers.push_back({id, pool, detour.second.slowdown});
            first_turns_.erase(id);
        }
    }
    return offers;
}

TierSet Matcher::tiers_with_leftovers(const FreeSlots& free, const ReadyQueue& queue) {
    TierSet tiers = 0;
    for (std::size_t tier = 0; tier < tiers_.all().size(); ++tier) {
        const Slots& slots = tiers_.all()[tier].slots;
        const PoolId pool = tiers_.pool_of(only_tier(tier));
        const std::size_t idle = free.has_index(pool) ? free.count_in(pool) : 0;
        const bool are_over = std::ranges::all_of(queue.lanes(), [&](const auto& lane) {
            return !free.cluster().pools[lane.first.pool][slots.front()] ||
                   idle <= slots.size() % lane.first.slots;
        });
        if (idle > 0 && are_over) tiers |= only_tier(tier);
    }
    return tiers;
}

std::optional<Matcher::Offer> Matcher::offer_of_leftovers(const FreeSlots& free,
                                                          const ReadyQueue& queue, Time now) {
    if (!is_needed() || !plan_.has_gangs || now != planned_at_ || free.count() < 2) {
        return std::nullopt;
    }
    const TierSet leftovers = tiers_with_leftovers(free, queue);
    if (std::popcount(leftovers) < 2) return std::nullopt;
    for (const Plan::Entry& entry :
         plan_.waiting | std::views::reverse | std::views::take(small_plan)) {
        const JobProgress& job = job_states_->jobs[entry.job];
        if (job.request.demand.slots == 1 || !queue.key_of(entry.job)) continue;
        const TierSet tiers = leftovers & tiers_.usable_by(job.asked());
        if (std::popcount(tiers) < 2) continue;
        const PoolId pool = tiers_.pool_of(tiers);
        if (pool == job.request.demand.pool) continue;
        const std::optional<Slots> slots = pack(free, job.asked());
        if (!slots || !satisfies(free.cluster(), *slots, job.request.demand.in(pool))) continue;
        const double slowdown = estimates_->slowdown_of(job, *slots);
        if (entry.work * slowdown + job.chain_after > plan_.length) continue;
        if (!offered_leftovers_.insert(entry.job).second) continue;
        first_turns_.erase(entry.job);
        return Offer{entry.job, pool, slowdown};
    }
    return std::nullopt;
}

const PlannedPartners& Matcher::partners_at(Time now) const {
    static const PlannedPartners none;
    return now == planned_at_ ? plan_.partners : none;
}

Time Matcher::review_at(Time now, bool slots_stand_idle) {
    const Time if_late = std::max(now + shortest_plan_review,
                                  planned_at_ + lateness_before_a_review * plan_.next_end);
    return review_at_ = std::min(plan_.review_at, slots_stand_idle ? if_late : never);
}

bool Matcher::is_trial(JobId id) const {
    const auto planned = first_turns_.find(id);
    return planned != first_turns_.end() && planned->second->is_trial;
}

PoolId Matcher::leeway_of(JobId id) {
    const JobProgress& job = job_states_->jobs[id];
    const auto planned = first_turns_.find(id);
    if (planned == first_turns_.end() || planned->second->is_trial) return job.request.demand.pool;
    const Plan::Entry& entry = *planned->second;
    if (!entry.is_known && !estimates_->speeds().knows(job.size_group())) return job.asked_pool;
    if (job.request.demand.slots > 1) return job.request.demand.pool;
    TierSet as_fast = 0;
    for (const auto& [tiers, slowdown] : *entry.options) {
        as_fast |= slowdown <= equally_fast * (*entry.options)[entry.option].slowdown ? tiers : 0;
    }
    return tiers_.pool_of(as_fast);
}

}  // namespace berth
