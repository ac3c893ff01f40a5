// Whole simulated runs on slots that are unlike, with numbers that can be checked by hand.
#include <gmock/gmock.h>

#include "policies/scheduling/scheduler.hpp"
#include "policies/simulation/metrics.hpp"
#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

using ::testing::Each;
using ::testing::Field;

std::vector<SimulatedJob> sweep_of(std::size_t members, Seconds work, ClassId job_class,
                                   std::size_t kind = 0) {
    return {members,
            {.request = {.job_class = job_class, .estimate = work, .kind = id_at<KindId>(kind)},
             .work = work}};
}

std::vector<SimulatedJob> operator+(std::vector<SimulatedJob> first,
                                    const std::vector<SimulatedJob>& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

std::vector<SimulatedJob> without_estimates(std::vector<SimulatedJob> jobs) {
    for (SimulatedJob& job : jobs) job.request.estimate.reset();
    return jobs;
}

struct Unlike : ::testing::Test {
    /// The sensitive class has these scores.
    void use_slots(const std::vector<int>& nodes, const std::vector<double>& scores) {
        cluster = cluster_of(nodes);
        truth = belief = scores_of(scores);
    }

    /// The scheduler takes every job to be as the sensitive ones are, as after a probe.
    void know_only_the_probe() {
        belief[insensitive].of = belief[sensitive].of;
        policy.trusts_scores = false;
    }

    Metrics run(const std::vector<SimulatedJob>& jobs, std::optional<double> noise = std::nullopt) {
        starts.clear();
        const auto note = [&](Time /*now*/, const StartAttempt& start) { starts.push_back(start); };
        outcomes = simulate({{cluster, truth}, {cluster, belief}, policy, noise, note}, jobs);
        return measure(jobs, outcomes, cluster.slots.size());
    }

    Cluster cluster;
    Scores truth;
    Scores belief;
    Policy policy{.trusts_scores = true, .planning_effort = 0.1};
    std::vector<StartAttempt> starts;
    std::vector<JobOutcome> outcomes;
};

TEST_F(Unlike, ASlowSlotStaysIdleIfItsJobWouldEndSoonerByWaiting) {
    use_slots({2}, {1, 5});

    EXPECT_EQ(run(sweep_of(3, 100, sensitive)).makespan, 300);
    EXPECT_THAT(starts, Each(Field(&StartAttempt::slots, slots({0}))));

    EXPECT_EQ(run(sweep_of(7, 100, sensitive)).makespan, 600);
}

TEST_F(Unlike, TheSlowSlotGetsTheJobsThatLoseLeastByIt) {
    use_slots({2}, {1, 4});
    const auto jobs = sweep_of(4, 100, sensitive) + sweep_of(8, 50, insensitive, 1);

    EXPECT_EQ(run(jobs).makespan, 400);

    policy.placement = placement_named("packed");
    EXPECT_GT(run(jobs).makespan, 500);
}

TEST_F(Unlike, ThatNeedsNeitherEstimatesNorASearch) {
    use_slots({2}, {1, 4});
    policy.planning_effort = 0;

    EXPECT_EQ(run(without_estimates(sweep_of(20, 1, sensitive) + sweep_of(20, 1, insensitive, 1)))
                  .makespan,
              20);
}

TEST_F(Unlike, TheWaitingOrdersCountAJobsOwnSpeed) {
    use_slots({2}, {1, 4});
    const auto jobs = sweep_of(2, 100, sensitive) + sweep_of(2, 150, insensitive, 1);

    policy.order = order_named("shortest");

    EXPECT_EQ(run(jobs).mean_jct, (100 + 200 + 150 + 300) / 4.0);
}

TEST_F(Unlike, GangsAreMatchedToo) {
    use_slots({4, 4}, {1, 1, 1, 1, 4, 4, 4, 4});
    auto jobs = sweep_of(4, 100, sensitive) + sweep_of(16, 50, insensitive, 1);
    for (SimulatedJob& job : jobs) job.request.demand.slots = job.work == 100 ? 4 : 2;

    EXPECT_EQ(run(jobs).makespan, 400);
}

TEST_F(Unlike, TheSlotsThatEachKindHasOverHoldAGangTogether) {
    use_slots({12}, {1, 1, 1, 1, 1, 1, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5});
    auto jobs = sweep_of(14, 100, sensitive);
    for (SimulatedJob& job : jobs) job.request.demand.slots = 4;

    // Six at 100 s, and twice four at 150 s. Two gangs at a time would take 900 s.
    EXPECT_LE(run(jobs).makespan, 700);
}

TEST_F(Unlike, AGangThatNoKindCanHoldSpansTheFastest) {
    use_slots({6}, {1, 1, 9, 9, 1.5, 1.5});
    auto jobs = sweep_of(1, 100, sensitive);
    jobs[0].request.demand.slots = 4;

    EXPECT_EQ(run(jobs).makespan, 150);
}

TEST_F(Unlike, AFlexibleJobLeavesTheScarceSlotToTheJobThatNeedsIt) {
    use_slots({1, 1}, {1, 1});
    auto jobs = sweep_of(2, 100, sensitive);
    jobs[1].request.demand.pool = cluster.pools.add(Pool(std::vector{true, false}));

    EXPECT_EQ(run(jobs).makespan, 100);
    EXPECT_EQ(run(without_estimates(jobs)).makespan, 100);
    policy.order = order_named("gittins");
    EXPECT_EQ(run(jobs).makespan, 100);
}

TEST_F(Unlike, SmallJobsLeaveTheOnlyLargeNodeToTheJobThatNeedsItWhole) {
    use_slots({4, 1, 1}, {1, 1, 1, 1, 1, 1});
    auto jobs = sweep_of(4, 100, sensitive) + sweep_of(2, 99, sensitive, 1);
    for (SimulatedJob& job : std::span(jobs).last(2)) job.request.demand = {4, Shape::even, {}, 4};

    EXPECT_EQ(run(jobs).makespan, 200);
}

TEST_F(Unlike, AWholeJobDoesNotCountOnASlotThatAFractionHasBegun) {
    use_slots({2}, {1, 1.6});
    auto jobs = sweep_of(2, 100, sensitive);
    jobs[0].request.demand.fraction = 0.1;

    EXPECT_EQ(run(jobs).makespan, 160);
}

TEST_F(Unlike, FractionsFillAFastSlotBeforeASlowOne) {
    use_slots({2}, {1, 1.6});
    auto jobs = sweep_of(4, 100, sensitive);
    for (SimulatedJob& job : jobs) job.request.demand.fraction = 0.25;

    EXPECT_EQ(run(jobs).makespan, 100);
}

TEST_F(Unlike, EachPriorityIsMatchedInItsTurn) {
    use_slots({2}, {1, 4});
    auto jobs = sweep_of(3, 100, sensitive) + sweep_of(8, 50, insensitive, 1) +
                sweep_of(1, 100, sensitive, 2);
    jobs.back().request.priority = 1;

    EXPECT_EQ(run(jobs).makespan, 400);
    EXPECT_EQ(outcomes.back().finish, 100);
}

TEST_F(Unlike, ASweepsFirstMembersTellTheLengthOfTheRest) {
    use_slots({3}, {1, 1, 3.5});

    // The slow slot takes a job at first, but none at 350 s, when the last would end at 500 s.
    EXPECT_EQ(run(without_estimates(sweep_of(10, 100, sensitive))).makespan, 500);
}

TEST_F(Unlike, EachSweepOfUnknownLengthHasAMemberRunEarly) {
    use_slots({2}, {1, 4});

    run(without_estimates(sweep_of(20, 1, insensitive) + sweep_of(3, 10, sensitive, 1)));

    EXPECT_LE(std::ranges::min(std::span(outcomes).last(3), {}, &JobOutcome::start).start, 1);
}

TEST_F(Unlike, AJobOfUnknownLengthDoesNotWaitBesideAFreeSlot) {
    use_slots({2}, {1, 5});

    run(without_estimates(sweep_of(1, 100, sensitive) + sweep_of(1, 100, sensitive, 1)));

    EXPECT_THAT(outcomes, Each(Field(&JobOutcome::start, 0)));
}

TEST_F(Unlike, NorDoesAJobThatAnotherWillFollow) {
    use_slots({2}, {1, 5});
    auto jobs = sweep_of(2, 100, sensitive);
    for (SimulatedJob& job : jobs) job.request.has_successor = true;

    run(jobs);

    EXPECT_THAT(outcomes, Each(Field(&JobOutcome::start, 0)));
}

TEST_F(Unlike, AJobStopsWaitingForASlotWhoseJobFarOutrunsItsEstimate) {
    use_slots({2}, {1, 3});
    auto jobs = sweep_of(1, 101, sensitive) + sweep_of(1, 100, sensitive, 1);
    jobs[0].work = 100'000;

    run(jobs);

    EXPECT_THAT(outcomes[1].start, ::testing::AllOf(::testing::Gt(100), ::testing::Lt(1000)));
}

TEST_F(Unlike, SpeedsAreLearntFromStepsOrFromFinishedSiblings) {
    use_slots({2}, {1, 3});
    know_only_the_probe();
    const auto jobs = sweep_of(20, 100, sensitive) + sweep_of(20, 100, insensitive, 1);

    // The limit is 2000 s, and the trial of the sensitive sweep on the slow slot costs 100 more.
    EXPECT_LE(run(jobs, 0.02).makespan, 2200);
    EXPECT_LE(run(jobs).makespan, 2200);
    EXPECT_LE(run(without_estimates(jobs)).makespan, 2200);
}

TEST_F(Unlike, AMemberThatIsLateTellsOfItsDeviceBeforeItEnds) {
    use_slots({3}, {1, 20, 20});
    belief = scores_of({1, 2, 2});
    policy.trusts_scores = false;
    // The third slot comes free while a member of the sweep is still on the second.
    auto jobs = sweep_of(20, 100, sensitive) + sweep_of(1, 1300, insensitive, 1);
    jobs.back().request.demand.pool = cluster.pools.add(Pool(std::vector{false, false, true}));
    jobs.back().request.priority = 1;

    EXPECT_EQ(run(jobs).makespan, 2000);
}

TEST_F(Unlike, AnEarlierRunsSpeedsNeedNoTrial) {
    use_slots({2}, {1, 3});
    know_only_the_probe();
    policy.past_speeds = {
        {KindId{0}, "", 1, 1}, {KindId{0}, "", 3, 3}, {KindId{1}, "", 1, 1}, {KindId{1}, "", 3, 1}};

    EXPECT_NEAR(run(sweep_of(20, 100, sensitive) + sweep_of(20, 100, insensitive, 1)).makespan,
                2000, 1e-6);
}

TEST_F(Unlike, AJobThatCheckpointsStartsOnTheSlowSlotAndMovesLater) {
    use_slots({2}, {1, 4});
    auto jobs = sweep_of(2, 1000, sensitive);
    for (SimulatedJob& job : jobs) job.request.checkpoints = true;
    policy.restart_cost = 10;

    EXPECT_EQ(run(jobs).makespan, 1000 + 10 + 750);
}

TEST_F(Unlike, ALongQueueIsPlannedByASampleOfEachSweep) {
    use_slots({2}, {1, 4});
    policy.planning_effort = 0.01;

    EXPECT_LE(run(sweep_of(1000, 100, sensitive) + sweep_of(2000, 50, insensitive, 1)).makespan,
              1.02 * 100'000);
}

TEST_F(Unlike, AJobThatWaitsByChoiceSaysSo) {
    use_slots({2}, {1, 5});
    const SpeedModel model{cluster, truth};
    Scheduler scheduler(model, policy);

    std::ignore = scheduler.step(0, {Submitted{{{.estimate = 100}, {.estimate = 90}}}});

    EXPECT_THAT(scheduler.waits(9),
                ::testing::ElementsAre(Wait{JobId{1}, WaitReason::better_slot, {}, 100, 1}));
}

/// The least makespan of jobs of one rank, by trying every assignment.
Seconds best_of_all_assignments(const std::vector<SimulatedJob>& jobs, const Scores& scores,
                                std::size_t slot_count) {
    Seconds best = never;
    const auto count = static_cast<std::size_t>(std::pow(slot_count, jobs.size()));
    for (std::size_t code = 0; code < count; ++code) {
        std::vector<Seconds> loads(slot_count);
        for (std::size_t rest = code; const SimulatedJob& job : jobs) {
            const std::size_t slot = std::exchange(rest, rest / slot_count) % slot_count;
            loads[slot] += job.work * scores[job.request.job_class].of[id_at<SlotId>(slot)];
        }
        best = std::min(best, std::ranges::max(loads));
    }
    return best;
}

TEST_F(Unlike, SmallPilesEndCloseToTheExhaustiveBest) {
    policy.planning_effort = 1;
    constexpr unsigned piles = 60;
    double sum = 0;
    for (unsigned seed = 0; seed < piles; ++seed) {
        Dice dice(seed);
        use_slots({3}, {1, dice.real(1.4, 2), dice.real(3, 6)});
        std::vector<SimulatedJob> jobs;
        while (jobs.size() < 7) {
            jobs = jobs + sweep_of(1, dice.real(100, 1000),
                                   dice.one_in(2) ? sensitive : insensitive, jobs.size());
        }

        const double over_best = run(jobs).makespan / best_of_all_assignments(jobs, truth, 3);

        EXPECT_LT(over_best, 1.05) << "seed " << seed;
        sum += over_best;
    }
    EXPECT_LT(sum / piles, 1.005);
}

TEST(DeviceKinds, AreModelsPartedByLargeDifferencesInScore) {
    Cluster cluster = cluster_of({4, 1});
    cluster.nodes[NodeId{1}].cpu_model = "other";

    const DeviceKinds kinds(cluster, scores_of({0.95, 3, 1.1, 1, 1}));

    ASSERT_EQ(kinds.size(), 3);
    EXPECT_EQ(kinds[kinds.of(SlotId{0})].slots, slots({0, 2, 3}));
    EXPECT_EQ(kinds.find("", 2.5), kinds.of(SlotId{1}));
    EXPECT_EQ(kinds.find("other", 9), kinds.of(SlotId{4}));
    EXPECT_EQ(kinds.find("none", 1), std::nullopt);
}

TEST(SpeedLearner, SiblingsOfUnlikeSizesSayLittleOfADevice) {
    const Cluster cluster = cluster_of({2});
    const DeviceKinds kinds(cluster, scores_of({1, 2}));
    const auto factor_after = [&](const std::vector<Seconds>& on_the_fast_slot) {
        SpeedLearner learner(kinds, {});
        for (std::size_t i = 0; i < on_the_fast_slot.size(); ++i) {
            std::ignore = learner.observe_step({id_at<JobId>(i)}, kinds.of(SlotId{0}), 0,
                                               on_the_fast_slot[i]);
        }
        std::ignore = learner.observe_step({JobId{9}}, kinds.of(SlotId{1}), 0, 8);
        return learner.factor({}, sensitive, kinds.of(SlotId{1}));
    };

    EXPECT_NEAR(factor_after({1, 1, 1}), 4, 0.1);
    EXPECT_LT(factor_after({0.25, 1, 4}), 1.6);
}

}  // namespace
}  // namespace berth::testing
