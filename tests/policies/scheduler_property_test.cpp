// Drives the state machine with random policies, jobs and events, and watches what it does from
// outside.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include <gtest/gtest.h>

#include "policies/placement/packed.hpp"
#include "policies/scheduling/scheduler.hpp"
#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

Cluster with_a_second_pool(Cluster cluster, Dice& dice) {
    Pool some;
    while (some.size() < cluster.slots.size()) some.add(some.empty() || dice.one_in(2));
    cluster.pools.add(some);
    return cluster;
}

/// How the preemptions that the scheduler announced turned out.
struct Promises {
    int kept = 0;
    int broken = 0;  ///< Only orders that rank afresh at each decision may break one.
};

/// What a world has beside jobs that fail.
struct Hazards {
    bool faults = false;
    bool limits = false;   ///< Nodes are short of memory, and some kinds have a `max_parallel`.
    bool sharing = false;  ///< Some jobs take fractions, and some may share.
};

class World {
public:
    explicit World(unsigned seed, Hazards hazards = {})
        : has_faults_(hazards.faults),
          has_limits_(hazards.limits),
          has_sharing_(hazards.sharing),
          dice_(seed),
          cluster_(random_cluster()) {}

    /// From now on, checks the reasons for waiting after each step.
    void ask_for_waits() { checks_waits_ = true; }

    /// Also lets nothing happen until each announced preemption is due.
    void await_preemptions(Promises& promises) { promises_ = &promises; }

    [[nodiscard]] const std::vector<std::tuple<Time, JobId, Slots>>& starts() const {
        return starts_;
    }

    void run(bool may_interrupt) {
        constexpr int most_steps = 100'000;
        step({submission()});
        for (int steps = 0; !scheduler_.is_idle() && !::testing::Test::HasFailure(); ++steps) {
            ASSERT_LT(steps, most_steps);
            now_ += dice_.real(0, 1);
            std::vector<Event> events = step_reports();
            for (Event& exit : exits()) events.push_back(std::move(exit));
            if (jobs_.size() < 40 && dice_.one_in(20)) events.emplace_back(submission());
            if (has_faults_) add_faults(events);
            if (may_interrupt && dice_.one_in(30)) {
                events.emplace_back(Interrupted{});
                is_interrupted_ = true;
            }
            step(std::move(events));
            if (promises_ != nullptr) await_preemption();
        }
        EXPECT_TRUE(holders_.empty());
        for (const Job& job : jobs_) {
            EXPECT_TRUE(job.end || is_interrupted_ || job.is_parked ||
                        (has_faults_ && !may_start(job)))
                << "a job never ended";
        }
    }

private:
    struct Job {
        JobRequest request;
        int attempts = 0;
        int failures = 0;
        std::size_t ranks_alive = 0;
        std::optional<JobState> end;
        Time submitted = 0;
        bool is_parked = false;
        bool is_cancelled = false;
        bool has_stalled = false;
        bool must_be_alone = false;
    };
    struct Rank {
        JobId job{};
        std::size_t rank = 0;
        bool is_alive = true;
        bool was_stopped = false;
    };

    Cluster random_cluster() {
        Cluster cluster = with_a_second_pool(dice_.with_topology(dice_.cluster(4, 5)), dice_);
        for (Node& node : cluster.nodes) {
            if (has_limits_) node.ram_bytes = dice_.between(4, 12);
        }
        return cluster;
    }

    JobRequest request() {
        JobRequest request{.job_class = dice_.one_in(2) ? sensitive : insensitive,
                           .priority = dice_.between(0, 2),
                           .retries = dice_.between(0, 2),
                           .checkpoints = dice_.one_in(2),
                           .class_is_guess = dice_.one_in(2),
                           .kind = id_at<KindId>(dice_.below(3))};
        if (dice_.one_in(2)) request.estimate = dice_.real(0.5, 5);
        do {
            request.demand = {1 + dice_.below(dice_.one_in(2) ? 2 : cluster_.slots.size()),
                              dice_.one_in(2) ? Shape::even : Shape::any,
                              id_at<PoolId>(dice_.below(2))};
            if (has_limits_ && !dice_.one_in(4)) request.demand.ram_per_slot = dice_.between(1, 8);
        } while (!pack(FreeSlots(cluster_), request.demand));
        if (has_sharing_ && dice_.one_in(3)) {
            request.demand.fraction = dice_.between(1, 7) / 10.0;
        } else if (has_sharing_ && !dice_.one_in(4)) {
            request.demand.slots = 1;
            request.demand.shares = true;
        }
        request.sweep = request.kind;
        if (has_limits_) request.max_parallel = static_cast<std::uint32_t>(index_of(request.kind));
        if (has_faults_ && dice_.one_in(4)) request.hold = dice_.real(0, 10);
        request.grace = 2;
        if (dice_.one_in(4)) request.timeout = dice_.real(0.5, 4);
        while (!jobs_.empty() && dice_.one_in(3)) {
            const std::size_t from = dice_.below(jobs_.size());
            request.after.emplace_back(from, std::min(jobs_.size(), from + 1 + dice_.below(3)));
        }
        return request;
    }

    Submitted submission() {
        Submitted event;
        for (int left = dice_.between(1, 12); left > 0; --left) {
            jobs_.add({.request = event.jobs.emplace_back(request()), .submitted = now_});
        }
        return event;
    }

    void add_faults(std::vector<Event>& events) {
        const auto job = id_at<JobId>(dice_.below(jobs_.size()));
        if (dice_.one_in(6)) {
            events.emplace_back(Cancelled{job});
            jobs_[job].is_cancelled = true;
        } else if (dice_.one_in(3)) {
            events.emplace_back(Stalled{job});
        }
        if (dice_.one_in(15)) {
            const auto slot = id_at<SlotId>(dice_.below(cluster_.slots.size()));
            events.emplace_back(SlotsLost{{slot}});
            out_of_service_.insert(slot);
        }
    }

    std::vector<Event> step_reports() {
        std::vector<Event> events;
        for (const JobId id : jobs_.ids()) {
            if (jobs_[id].ranks_alive < jobs_[id].request.demand.slots || dice_.one_in(2)) continue;
            StepTimes step_times{id, std::vector<Seconds>(jobs_[id].ranks_alive),
                                 dice_.real(0, 0.9)};
            for (Seconds& seconds : step_times.compute_seconds) seconds = dice_.real(1, 3);
            events.emplace_back(std::move(step_times));
            if (has_sharing_ && dice_.one_in(2)) {
                events.emplace_back(Utilised{id, {dice_.real(0, 0.5)}});
            }
        }
        return events;
    }

    std::vector<Event> exits() {
        std::vector<Event> events;
        for (auto& [slot, rank] : holders_) {
            if (!rank.is_alive || !dice_.one_in(has_sharing_ ? 8 : 3)) continue;
            rank.is_alive = false;
            --jobs_[rank.job].ranks_alive;
            // A rank may end by itself while the order to stop is on its way.
            const RankExit exit{rank.rank,
                                dice_.one_in(12) ? 1 : 0,
                                now_,
                                rank.was_stopped && !dice_.one_in(4),
                                has_faults_ && dice_.one_in(20),
                                has_sharing_ && dice_.one_in(2)};
            events.emplace_back(RankExited{rank.job, exit});
        }
        return events;
    }

    /// Returns the actions, but for the request to be woken.
    std::vector<Action> step(std::vector<Event> events) {
        wake_at_ = never;
        std::vector<Action> actions = scheduler_.step(now_, std::move(events));
        for (const Action& action : actions) {
            std::visit([this](const auto& what) { this->see(what); }, action);
        }
        if (checks_waits_) check_waits();
        if (wake_at_ != never) actions.pop_back();
        return actions;
    }

    [[nodiscard]] bool has_attempt(JobId id) const {
        return std::ranges::any_of(holders_,
                                   [&](const auto& entry) { return entry.second.job == id; });
    }

    void check_waits() {
        const std::vector<Wait> waits = scheduler_.waits(jobs_.size());
        EXPECT_EQ(waits, scheduler_.waits(jobs_.size()));
        std::multiset<JobId> listed;
        for (const Wait& wait : waits) {
            listed.insert(wait.job);
            check(wait);
        }
        for (const JobId id : jobs_.ids()) {
            const bool is_queued =
                !is_interrupted_ && !jobs_[id].end && may_start(jobs_[id]) && !has_attempt(id);
            EXPECT_EQ(listed.count(id), is_queued ? 1 : 0) << "job " << index_of(id);
        }
    }

    void check(const Wait& wait) {
        SCOPED_TRACE(name_of(wait.reason));
        const Job& job = jobs_[wait.job];
        const std::size_t needed = job.request.demand.slots;
        const JobId other = wait.other.value_or(wait.job);
        EXPECT_EQ(job.is_parked,
                  wait.reason == WaitReason::out_of_time || wait.reason == WaitReason::slots_lost);
        switch (wait.reason) {
            case WaitReason::none:
            case WaitReason::service:
            case WaitReason::dependency: ADD_FAILURE(); break;
            case WaitReason::held: EXPECT_EQ(wait.until, job.submitted + job.request.hold); break;
            case WaitReason::out_of_time: EXPECT_NE(ends_at_, never); break;
            case WaitReason::slots_lost: EXPECT_FALSE(out_of_service_.empty()); break;
            case WaitReason::better_slot:
                EXPECT_TRUE(wait.free_slots >= needed || job.request.demand.is_fractional());
                break;
            case WaitReason::slots_busy: EXPECT_LT(wait.free_slots, needed); break;
            case WaitReason::shape: EXPECT_TRUE(wait.free_slots >= needed && needed > 2); break;
            case WaitReason::ram:
                EXPECT_TRUE(wait.free_slots >= needed && job.request.demand.ram_per_slot > 0);
                break;
            case WaitReason::max_parallel: check_that_its_places_are_taken(wait.job); break;
            case WaitReason::resting:
                EXPECT_TRUE(wait.until > now_ && wait.until >= wake_at_);
                break;
            case WaitReason::preempts:
                EXPECT_TRUE(jobs_[other].request.checkpoints && has_attempt(other));
                EXPECT_GE(wait.until, wake_at_);
                [[fallthrough]];
            case WaitReason::reserved:
            case WaitReason::behind: EXPECT_TRUE(other != wait.job && !jobs_[other].end); break;
            case WaitReason::handover:
                EXPECT_TRUE(has_attempt(other) && wait.until != never);
                break;
        }
    }

    /// Each place is that of a member which runs, or waits for something else.
    void check_that_its_places_are_taken(JobId limited) {
        const JobRequest& request = jobs_[limited].request;
        std::size_t taken = running_of(request.kind);
        for (const Wait& wait : scheduler_.waits(jobs_.size())) {
            const bool has_a_place = !jobs_[wait.job].is_parked &&
                                     wait.reason != WaitReason::held &&
                                     wait.reason != WaitReason::max_parallel;
            if (has_a_place && jobs_[wait.job].request.kind == request.kind) ++taken;
        }
        EXPECT_EQ(taken, request.max_parallel);
    }

    [[nodiscard]] std::size_t running_of(KindId kind) const {
        std::set<JobId> running;
        for (const auto& [slot, rank] : holders_) {
            if (jobs_[rank.job].request.kind == kind) running.insert(rank.job);
        }
        return running.size();
    }

    /// A job counts from its start until its last rank is gone, even while it is being stopped.
    void check_limits(const JobRequest& started) const {
        std::map<NodeId, Bytes> held;
        for (const auto& [slot, rank] : holders_) {
            held[cluster_.slots[slot].node] += jobs_[rank.job].request.demand.ram_per_slot;
        }
        for (const auto& [node, bytes] : held) {
            EXPECT_LE(bytes, cluster_.nodes[node].ram_bytes) << "a node is short of memory";
        }
        if (started.max_parallel == 0) return;
        EXPECT_LE(running_of(started.kind), started.max_parallel);
    }

    void await_preemption() {
        const std::vector<Wait> waits = scheduler_.waits(jobs_.size());
        const auto is_held = [](const Wait& wait) { return wait.reason == WaitReason::held; };
        if (waits.empty() || waits[0].reason != WaitReason::preempts ||
            std::ranges::any_of(waits, is_held)) {
            return;
        }
        const Wait stated = waits[0];
        while (wake_at_ < stated.until) {
            now_ = wake_at_;
            if (!step({}).empty()) return;  // something else has changed
        }
        bool is_kept = wake_at_ == stated.until;
        if (is_kept) {
            now_ = stated.until;
            is_kept = std::ranges::any_of(step({}), [&](const Action& action) {
                const auto* stop = std::get_if<StopAttempt>(&action);
                return stop != nullptr && stop->job == stated.other &&
                       stop->cause == StopCause::preempted;
            });
        }
        const auto is_refused = [&](const Wait& wait) {
            return wait.job == stated.job && wait.reason != WaitReason::handover;
        };
        is_kept = is_kept && std::ranges::none_of(scheduler_.waits(jobs_.size()), is_refused);
        EXPECT_TRUE(is_kept || rule_of(scheduler_.policy().order).goes_by_size);
        ++(is_kept ? promises_->kept : promises_->broken);
    }

    [[nodiscard]] bool may_start(const Job& job) const {
        return std::ranges::all_of(job.request.after, [&](JobRange range) {
            for (const JobId earlier : range) {
                if (jobs_[earlier].end != JobState::succeeded) return false;
            }
            return true;
        });
    }

    void see(const StartAttempt& start) {
        Job& job = jobs_[start.job];
        EXPECT_TRUE(!is_interrupted_ && !job.end && may_start(job));
        starts_.emplace_back(now_, start.job, start.slots);
        EXPECT_EQ(start.attempt, job.attempts++);
        EXPECT_TRUE(!job.is_cancelled && !job.is_parked);
        EXPECT_GE(now_, job.submitted + job.request.hold);
        EXPECT_LE(now_ + (job.request.checkpoints ? 0 : job.request.estimate.value_or(0)),
                  ends_at_);
        EXPECT_LE(job.failures, std::max(job.request.retries, job.has_stalled ? 1 : 0));
        EXPECT_EQ(std::exchange(job.ranks_alive, start.slots.size()), 0)
            << "a job runs twice at once";
        EXPECT_EQ(start.slots.size(), job.request.demand.slots) << "a gang did not start whole";
        EXPECT_FALSE(start.reason.empty());
        for (const Slots& local : cluster_.by_node(start.slots)) {
            const bool is_even = local.size() == cluster_.by_node(start.slots).front().size();
            EXPECT_TRUE(is_even || job.request.demand.shape == Shape::any);
        }
        for (std::size_t rank = 0; rank < start.slots.size(); ++rank) {
            EXPECT_TRUE(cluster_.pools[job.request.demand.pool][start.slots[rank]] &&
                        !out_of_service_.contains(start.slots[rank]));
            holders_.emplace(start.slots[rank], Rank{start.job, rank});
            check_tenants(start.slots[rank]);
        }
        EXPECT_EQ(start.fraction, job.must_be_alone ? 1 : job.request.demand.fraction);
        check_limits(job.request);
    }

    [[nodiscard]] auto tenants_of(SlotId slot) {
        const auto [first, last] = holders_.equal_range(slot);
        return std::ranges::subrange(first, last);
    }

    void check_tenants(SlotId slot) {
        std::set<JobId> tenants;
        std::size_t sharers = 0;
        double taken = 0;
        for (const auto& [same, rank] : tenants_of(slot)) {
            const Job& job = jobs_[rank.job];
            EXPECT_TRUE(tenants.insert(rank.job).second) << "two ranks of a gang are on one slot";
            sharers += job.request.demand.shares && !job.must_be_alone ? 1 : 0;
            taken += job.must_be_alone ? 1 : job.request.demand.fraction;
        }
        EXPECT_TRUE(sharers == tenants.size() || taken < 1.001) << "a slot is held twice";
    }

    void see(const StopAttempt& stop) {
        const bool displaces = stop.cause == StopCause::preempted || stop.cause == StopCause::moved;
        EXPECT_TRUE(!displaces || jobs_[stop.job].request.checkpoints)
            << "a job would lose its work";
        EXPECT_TRUE(stop.cause != StopCause::parted || jobs_[stop.job].request.demand.shares);
        for (const SlotId slot : stop.slots) {
            const auto tenants = tenants_of(slot);
            const auto own = std::ranges::find(tenants, stop.job,
                                               [](const auto& entry) { return entry.second.job; });
            ASSERT_NE(own, tenants.end());
            own->second.was_stopped = true;
        }
    }

    void see(const AttemptEnded& ended) {
        jobs_[ended.job].failures += is_failure(ended.cause) ? 1 : 0;
        jobs_[ended.job].must_be_alone |= ended.cause == StopCause::crowded_out;
        jobs_[ended.job].has_stalled |= ended.cause == StopCause::stalled;
        std::erase_if(holders_, [&](const auto& entry) {
            EXPECT_FALSE(entry.second.job == ended.job && entry.second.is_alive)
                << "a live rank lost its slot";
            return entry.second.job == ended.job;
        });
    }

    void see(const JobEnded& ended) {
        Job& job = jobs_[ended.job];
        EXPECT_FALSE(job.end) << "a job ended twice";
        job.end = ended.state;
        if (ended.state == JobState::cancelled) {
            EXPECT_TRUE(job.is_cancelled);
            return;
        }
        EXPECT_EQ(ended.state == JobState::skipped, job.attempts == 0);
        EXPECT_EQ(ended.state == JobState::skipped, !may_start(job));
        EXPECT_TRUE(ended.state != JobState::failed || job.failures > job.request.retries);
    }

    void see(const JobWaits& waits) {
        jobs_[waits.wait.job].is_parked = waits.wait.reason != WaitReason::held;
    }
    void see(const SlotSetAside& faulty) { out_of_service_.insert(faulty.slot); }

    void see(const WakeAt& wake) {
        EXPECT_GT(wake.time, now_);
        wake_at_ = wake.time;
    }

    static void see(const Rescored& change) { EXPECT_TRUE(std::isnormal(change.score)); }
    static void see(const SpeedLearnt& learnt) { EXPECT_TRUE(std::isnormal(learnt.slowdown)); }
    void see(const Classified& /*classified*/) const {}

    bool has_faults_;
    bool has_limits_;
    bool has_sharing_;
    Dice dice_;
    Cluster cluster_;
    Time ends_at_ = has_faults_ && dice_.one_in(2) ? dice_.real(5, 60) : never;
    std::set<SlotId> out_of_service_;
    SpeedModel model_{cluster_, dice_.scores(cluster_)};
    Scheduler scheduler_{model_,
                         {.placement = static_cast<PlacementPolicy>(
                              dice_.one_in(2) ? 0 : dice_.below(placement_rules.size())),
                          .order = static_cast<QueueOrder>(dice_.below(queue_orders.size())),
                          .restart_cost = dice_.one_in(2) ? 0 : 0.3,
                          .ends_at = ends_at_,
                          .planning_effort = 0.002}};
    IdVector<JobId, Job> jobs_;
    std::multimap<SlotId, Rank> holders_;
    Time now_ = 0;
    Time wake_at_ = never;
    bool is_interrupted_ = false;
    bool checks_waits_ = false;
    Promises* promises_ = nullptr;
    std::vector<std::tuple<Time, JobId, Slots>> starts_;
};

TEST(SchedulerProperty, NoSlotIsHeldTwiceGangsStartWholeAndEveryJobEnds) {
    for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        World(seed).run(false);
    }
}

TEST(SchedulerProperty, AnInterruptionFreesEverySlotAndStartsNothingMore) {
    for (unsigned seed = 1000; seed < 1500 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        World(seed).run(true);
    }
}

TEST(SchedulerProperty, HoldsCancellationsLossesAndATimeLimitLeaveNoJobInLimbo) {
    for (unsigned seed = 1500; seed < 2500 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        World(seed, {.faults = true}).run(seed % 4 == 0);
    }
}

TEST(SchedulerProperty, NoNodeIsShortOfMemoryNoSweepPassesItsLimitAndEveryJobEnds) {
    for (unsigned seed = 4000; seed < 4800 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        World(seed, {.faults = seed % 2 == 0, .limits = true}).run(seed % 10 == 0);
    }
}

TEST(SchedulerProperty, TenantsFitTheirSlotOnlySharersArePartedAndEveryJobEnds) {
    for (unsigned seed = 5000; seed < 6000 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        World world(seed, {.faults = seed % 2 == 0, .limits = seed % 3 == 0, .sharing = true});
        if (seed % 10 == 1) world.ask_for_waits();
        world.run(seed % 10 == 0);
    }
}

TEST(SchedulerProperty, EachQueuedJobHasATrueReasonAndAskingChangesNothing) {
    for (unsigned seed = 2500; seed < 2650 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        const Hazards hazards{.faults = seed % 2 == 0, .limits = seed % 3 == 0};
        World asked(seed, hazards);
        World unasked(seed, hazards);
        asked.ask_for_waits();

        asked.run(seed % 8 == 0);
        unasked.run(seed % 8 == 0);

        EXPECT_EQ(asked.starts(), unasked.starts());
    }
}

TEST(SchedulerProperty, AStatedPreemptionHappensAtItsTimeIfNothingElseChanges) {
    Promises promises;
    for (unsigned seed = 3000; seed < 3500 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        World world(seed, {.faults = seed % 3 == 0, .limits = seed % 4 == 0});
        world.await_preemptions(promises);
        world.run(false);
    }

    EXPECT_GT(promises.kept, 40);
    EXPECT_LT(promises.broken, promises.kept / 8);
}

}  // namespace
}  // namespace berth::testing
