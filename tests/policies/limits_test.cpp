// Host memory and max_parallel. The scheduler's property tests show that neither is ever exceeded.

#include <gmock/gmock.h>

#include "policies/scheduling/scheduler.hpp"
#include "policies/simulation/simulator.hpp"
#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// Nodes with that many slots each, and 10 units of memory.
Cluster nodes_of_ten(const std::vector<int>& slots_per_node) {
    Cluster cluster = cluster_of(slots_per_node);
    for (Node& node : cluster.nodes) node.ram_bytes = 10;
    return cluster;
}

Demand with_ram(Bytes per_slot, std::size_t slot_count = 1) {
    return {.slots = slot_count, .ram_per_slot = per_slot};
}

/// When each job first starts, on slots of equal speed.
std::vector<Time> start_times(const Cluster& cluster, const std::vector<SimulatedJob>& jobs,
                              const Policy& policy = {}) {
    const SpeedModel model{cluster, scores_of(std::vector(cluster.slots.size(), 1.0))};
    std::vector<Time> times;
    for (const JobOutcome& job : simulate({model, model, policy}, jobs)) times.push_back(job.start);
    return times;
}

SimulatedJob estimated(Demand demand, Seconds work) {
    return {{.demand = demand, .estimate = work}, 0, work};
}

class LimitsTest : public ::testing::Test {
protected:
    /// Returns the jobs that start.
    std::vector<std::size_t> step(Time now, Event event) {
        std::vector<std::size_t> started;
        for (const Action& action : scheduler.step(now, {std::move(event)})) {
            const auto* start = std::get_if<StartAttempt>(&action);
            if (start != nullptr) started.push_back(index_of(start->job));
        }
        return started;
    }
    static Event exit_of(std::size_t job, int code = 0, bool was_stopped = false) {
        return RankExited{id_at<JobId>(job), {.code = code, .was_stopped = was_stopped}};
    }

    Cluster cluster = nodes_of_ten({4});
    Scheduler scheduler{{cluster, scores_of({1, 1, 1, 1})}, {.ends_at = 10 * hour}};
};

TEST_F(LimitsTest, AJobThatLacksOnlyMemorySaysSoAndIsPassed) {
    const JobRequest large{.demand = with_ram(6), .estimate = 100};

    EXPECT_THAT(step(0, Submitted{{large, large, {.demand = with_ram(4), .estimate = 1}}}),
                ElementsAre(0, 2));

    EXPECT_THAT(scheduler.waits(9), ElementsAre(Wait{JobId{1}, WaitReason::ram, {}, 100, 2}));
    EXPECT_THAT(step(100, exit_of(0)), ElementsAre(1));
}

TEST_F(LimitsTest, APreemptedJobsMemoryIsFreeOnlyOnceItIsGone) {
    step(0, Submitted{{{}, {.demand = with_ram(6), .grace = 20, .checkpoints = true}}});
    step(1, exit_of(0));

    EXPECT_THAT(step(1000, Submitted{{{.demand = with_ram(6), .priority = 1}}}), IsEmpty());

    EXPECT_THAT(scheduler.waits(9),
                ElementsAre(Wait{JobId{2}, WaitReason::handover, JobId{1}, 1020}));
    EXPECT_THAT(step(1005, exit_of(1, 143, true)), ElementsAre(2));
}

TEST_F(LimitsTest, OtherJobsUseTheSlotsThatASweepMayNot) {
    const JobRequest member{.sweep = KindId{1}, .max_parallel = 2};

    EXPECT_THAT(step(0, Submitted{{member, member, member, {}}}), ElementsAre(0, 1, 3));

    EXPECT_THAT(scheduler.waits(9), ElementsAre(Wait{JobId{2}, WaitReason::max_parallel}));
    EXPECT_THAT(step(1, exit_of(3)), IsEmpty());
    EXPECT_THAT(step(2, exit_of(1, 1)), ElementsAre(2));
}

TEST_F(LimitsTest, ARetryKeepsItsPlaceAndARevivedMemberWaitsForOne) {
    const JobRequest member{.retries = 1, .max_parallel = 1};
    step(0, Submitted{{member, member}});

    EXPECT_THAT(step(1, exit_of(0, 1)), ElementsAre(0));
    EXPECT_THAT(step(2, exit_of(0, 1)), ElementsAre(1));
    EXPECT_THAT(step(3, Revived{JobId{0}}), IsEmpty());
    EXPECT_THAT(step(4, exit_of(1)), ElementsAre(0));
}

TEST_F(LimitsTest, EachLimitedSweepHasItsShareOfTheReasons) {
    std::vector<JobRequest> jobs(50, {.max_parallel = 1});
    jobs.resize(100, {.sweep = KindId{1}, .max_parallel = 1});
    step(0, Submitted{std::move(jobs)});

    EXPECT_THAT(scheduler.waits(2), ElementsAre(Wait{JobId{1}, WaitReason::max_parallel},
                                                Wait{JobId{51}, WaitReason::max_parallel}));
}

TEST_F(LimitsTest, AllOfALongSweepLearnsThatTheTimeIsUp) {
    constexpr std::size_t members = 20'000;
    step(0, Submitted{std::vector<JobRequest>(members, {.estimate = 6 * hour, .max_parallel = 1})});

    EXPECT_THAT(step(6 * hour, exit_of(0)), IsEmpty());

    EXPECT_EQ(std::ranges::count(scheduler.waits(members), WaitReason::out_of_time, &Wait::reason),
              members - 1);
    EXPECT_TRUE(scheduler.is_idle());
}

TEST(Limits, AGangSpreadsOverNodesForMemoryUnderEveryPlacement) {
    for (const PlacementRule& rule : placement_rules) {
        SCOPED_TRACE(rule.name);
        const Cluster cluster = nodes_of_ten({4, 4});
        const SpeedModel model{cluster, scores_of({1, 1, 1, 1, 2, 2, 2, 2})};
        Scheduler scheduler(model, {.placement = placement_named(rule.name)});

        const auto actions = scheduler.step(0, {Submitted{{{.demand = with_ram(5, 4)}}}});

        EXPECT_EQ(cluster.by_node(std::get<StartAttempt>(actions.at(0)).slots).size(), 2);
    }
}

TEST(Limits, TheFastestNodeThatHasTheMemoryIsChosen) {
    Cluster cluster = nodes_of_ten({1, 1, 1});
    cluster.nodes[NodeId{1}].ram_bytes = 5;
    Scheduler scheduler({cluster, scores_of({3, 1, 2})});

    const auto actions = scheduler.step(0, {Submitted{{{.demand = with_ram(6)}}}});

    EXPECT_EQ(std::get<StartAttempt>(actions.at(0)).slots, slots({2}));
}

TEST(Limits, BackfillTakesOnlyTheMemoryThatTheReservedJobCanSpare) {
    const std::vector jobs{estimated(with_ram(5), 100), estimated(with_ram(8), 10),
                           estimated(with_ram(3), 500),  // it would delay the large one
                           estimated(with_ram(2), 500),  // it fits beside it
                           estimated(with_ram(3), 50),   // it ends in time
                           estimated({}, 500)};

    EXPECT_THAT(start_times(nodes_of_ten({8}), jobs, {.order = order_named("backfill")}),
                ElementsAre(0, 100, 110, 0, 0, 0));
}

TEST(Limits, AReservationForMemoryLeavesSlotsToJobsThatNeedNoneEvenWithoutEstimates) {
    const SimulatedJob large{{.demand = with_ram(6), .priority = 1}, 0, 100};

    EXPECT_THAT(start_times(nodes_of_ten({3}), {large, large, {{}, 0, 500}, {{}, 0, 500}}),
                ElementsAre(0, 100, 0, 0));
}

TEST(Limits, ALimitedSweepGoesBeforeLongerJobsSinceItEndsLast) {
    std::vector<SimulatedJob> jobs(2, estimated({}, 30));
    jobs.resize(8, {{.sweep = KindId{1}, .estimate = 10, .max_parallel = 1}, 0, 10});

    EXPECT_THAT(start_times(cluster_of({2}), jobs), ElementsAre(0, 30, 0, 10, 20, 30, 40, 50));
}

/// Small jobs keep coming for 1,500 s, and would always hold some memory on each node.
TEST(LimitsProperty, AJobThatNeedsAllOfANodesMemoryDoesNotStarve) {
    const std::array orders{"makespan", "gittins", "shortest", "backfill", "fifo"};
    for (unsigned seed = 0; seed < 35; ++seed) {
        SCOPED_TRACE(seed);
        Dice dice(seed);
        Cluster cluster = nodes_of_ten(std::vector(1 + dice.below(2), 6));
        // The large job may have a pool of its own, as a GPU job has beside CPU jobs.
        Pool first_slots;
        for (const Slot& slot : cluster.slots) first_slots.add(slot.number == 0);
        Pool other_slots;
        for (const bool is_first : first_slots) other_slots.add(!is_first);
        const bool are_apart = dice.one_in(2);
        const PoolId large_pool = are_apart ? cluster.pools.add(first_slots) : PoolId{};
        const PoolId small_pool = are_apart ? cluster.pools.add(other_slots) : PoolId{};
        const bool has_estimates = dice.one_in(2);
        const bool checkpoints = dice.one_in(2);
        constexpr std::size_t large = 20;
        std::vector<SimulatedJob> jobs;
        for (std::size_t i = 0; i < 150 * cluster.nodes.size(); ++i) {
            SimulatedJob& job =
                jobs.emplace_back(estimated({.pool = i == large ? large_pool : small_pool,
                                             .ram_per_slot = i == large ? 10. : 1},
                                            dice.real(30, 45)));
            job.submit = static_cast<double>(10 * i) / static_cast<double>(cluster.nodes.size());
            job.request.checkpoints = checkpoints;
            if (!has_estimates) job.request.estimate.reset();
        }
        const Policy policy{
            .placement = static_cast<PlacementPolicy>(seed % placement_rules.size()),
            .order = order_named(orders.at(seed % orders.size())),
            .restart_cost = 10};

        EXPECT_LT(start_times(cluster, jobs, policy)[large], 1000);
    }
}

}  // namespace
}  // namespace berth::testing
