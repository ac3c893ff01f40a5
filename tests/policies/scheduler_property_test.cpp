// Drives the state machine with random policies, jobs and events, and watches what it does from
// outside.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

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

class World {
public:
    explicit World(unsigned seed, bool has_faults = false)
        : has_faults_(has_faults),
          dice_(seed),
          cluster_(with_a_second_pool(dice_.with_topology(dice_.cluster(4, 5)), dice_)) {}

    void run(bool may_interrupt) {
        constexpr int most_steps = 100'000;
        step({submission()});
        for (int steps = 0; !scheduler_.is_idle() && !::testing::Test::HasFailure(); ++steps) {
            ASSERT_LT(steps, most_steps);
            now_ += dice_.real(0, 1);
            std::vector<Event> events = paces();
            for (Event& exit : exits()) events.push_back(std::move(exit));
            if (jobs_.size() < 40 && dice_.one_in(20)) events.emplace_back(submission());
            if (has_faults_) add_faults(events);
            if (may_interrupt && dice_.one_in(30)) {
                events.emplace_back(Interrupted{});
                is_interrupted_ = true;
            }
            step(std::move(events));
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
    };
    struct Rank {
        JobId job{};
        std::size_t rank = 0;
        bool is_alive = true;
        bool was_stopped = false;
    };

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
        } while (!pack(FreeSlots(cluster_), request.demand));
        if (has_faults_ && dice_.one_in(4)) request.hold = dice_.real(0, 10);
        request.grace = 2;
        if (dice_.one_in(4)) request.timeout = dice_.real(0.5, 4);
        while (!jobs_.empty() && dice_.one_in(3)) {
            const std::size_t from = dice_.below(jobs_.size());
            request.after.push_back({from, std::min(jobs_.size(), from + 1 + dice_.below(3))});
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

    std::vector<Event> paces() {
        std::vector<Event> events;
        for (const JobId id : jobs_.ids()) {
            if (jobs_[id].ranks_alive < jobs_[id].request.demand.slots || dice_.one_in(2)) continue;
            StepTimes paced{id, std::vector<Seconds>(jobs_[id].ranks_alive), dice_.real(0, 0.9)};
            for (Seconds& seconds : paced.compute_seconds) seconds = dice_.real(1, 3);
            events.emplace_back(std::move(paced));
        }
        return events;
    }

    std::vector<Event> exits() {
        std::vector<Event> events;
        for (auto& [slot, rank] : holders_) {
            if (!rank.is_alive || !dice_.one_in(3)) continue;
            rank.is_alive = false;
            --jobs_[rank.job].ranks_alive;
            // A rank may end by itself while the order to stop is on its way.
            const RankExit exit{rank.rank, dice_.one_in(12) ? 1 : 0, now_,
                                rank.was_stopped && !dice_.one_in(4),
                                has_faults_ && dice_.one_in(20)};
            events.emplace_back(RankExited{rank.job, exit});
        }
        return events;
    }

    void step(std::vector<Event> events) {
        for (const Action& action : scheduler_.step(now_, std::move(events))) {
            std::visit([this](const auto& what) { this->see(what); }, action);
        }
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
            EXPECT_TRUE(holders_.emplace(start.slots[rank], Rank{start.job, rank}).second)
                << "a slot is held twice";
        }
    }

    void see(const StopAttempt& stop) {
        const bool displaces = stop.cause == StopCause::preempted || stop.cause == StopCause::moved;
        EXPECT_TRUE(!displaces || jobs_[stop.job].request.checkpoints)
            << "a job would lose its work";
        for (const SlotId slot : stop.slots) {
            EXPECT_EQ(holders_.at(slot).job, stop.job);
            holders_.at(slot).was_stopped = true;
        }
    }

    void see(const AttemptEnded& ended) {
        jobs_[ended.job].failures += is_failure(ended.cause) ? 1 : 0;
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
        jobs_[waits.job].is_parked = waits.obstacle != Obstacle::held;
    }
    void see(const SlotSetAside& faulty) { out_of_service_.insert(faulty.slot); }

    void see(const WakeAt& wake) const { EXPECT_GT(wake.time, now_); }

    static void see(const Rescored& change) { EXPECT_TRUE(std::isnormal(change.score)); }
    void see(const Classified& /*news*/) const {}

    bool has_faults_;
    Dice dice_;
    Cluster cluster_;
    Time ends_at_ = has_faults_ && dice_.one_in(2) ? dice_.real(5, 60) : never;
    std::set<SlotId> out_of_service_;
    SpeedModel model_{cluster_, dice_.scores(cluster_)};
    Scheduler scheduler_{
        model_,
        {.placement = static_cast<PlacementPolicy>(dice_.one_in(2) ? 0 : dice_.below(7)),
         .order = static_cast<QueueOrder>(dice_.below(7)),
         .restart_cost = dice_.one_in(2) ? 0 : 0.3,
         .ends_at = ends_at_}};
    IdVector<JobId, Job> jobs_;
    std::map<SlotId, Rank> holders_;
    Time now_ = 0;
    bool is_interrupted_ = false;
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
        World(seed, true).run(seed % 4 == 0);
    }
}

}  // namespace
}  // namespace berth::testing
