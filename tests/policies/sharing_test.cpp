// Several jobs on one slot: by fractions, and by what is measured to pay.
#include <gmock/gmock.h>

#include "policies/scheduling/scheduler.hpp"
#include "policies/simulation/metrics.hpp"
#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

constexpr Bytes gigabyte = 1e9;

Cluster gpus_of_40_gb(int count) {
    Cluster cluster = cluster_of({count});
    for (Slot& slot : cluster.slots) slot.gpu = {.name = "A100", .memory_bytes = 40'000'000'000};
    return cluster;
}

std::vector<SimulatedJob> fractions(std::size_t count, double fraction, Bytes reserved = 0) {
    return {count,
            {.request = {.demand = {.fraction = fraction, .gpu_bytes = reserved}}, .work = 100}};
}

std::vector<SimulatedJob> sharers(std::size_t count, double busy, Bytes peak = 0) {
    return {count,
            {.request = {.demand = {.shares = true}},
             .work = 1000,
             .use = {.busy = busy, .memory_bytes = peak}}};
}

struct Shared : ::testing::Test {
    Metrics run(const std::vector<SimulatedJob>& jobs, const PairTable* pairs = nullptr) {
        const SpeedModel model{cluster, scores_of(std::vector(cluster.slots.size(), 1.0))};
        starts.clear();
        const auto note = [&](Time /*now*/, const StartAttempt& start) { starts.push_back(start); };
        outcomes = simulate({model, model, policy, 0.01, note, pairs}, jobs);
        return measure(jobs, outcomes, cluster.slots.size());
    }

    Cluster cluster = gpus_of_40_gb(1);
    Policy policy{.planning_effort = 0.1};
    std::vector<StartAttempt> starts;
    std::vector<JobOutcome> outcomes;
};

TEST_F(Shared, FortyTenthsTakeOneWaveOnFourGpusUnderEveryPolicy) {
    cluster = gpus_of_40_gb(4);
    for (const PlacementRule& placement : placement_rules) {
        for (const NamedOrder& order : queue_orders) {
            policy = {.placement = placement_named(placement.name),
                      .order = order_named(order.name)};
            EXPECT_EQ(run(fractions(40, 0.1)).makespan, 100) << placement.name << " " << order.name;
        }
    }
    EXPECT_EQ(run(fractions(41, 0.1)).makespan, 200);
}

TEST_F(Shared, ReservedMemoryLimitsAGpusTenants) {
    EXPECT_EQ(run(fractions(4, 0.25, 10 * gigabyte)).makespan, 100);
    EXPECT_EQ(run(fractions(4, 0.25, 15 * gigabyte)).makespan, 200);
}

TEST_F(Shared, FractionsKeepTogetherOnlyIfAnotherJobNeedsAWholeGpu) {
    cluster = gpus_of_40_gb(2);
    auto jobs = fractions(2, 0.25);

    run(jobs);
    EXPECT_NE(starts[0].slots, starts[1].slots);

    jobs.push_back({.work = 100});
    EXPECT_EQ(run(jobs).makespan, 100);
}

TEST_F(Shared, AGangsRanksAreOnDifferentGpus) {
    cluster = gpus_of_40_gb(2);
    auto jobs = fractions(4, 0.25);
    for (SimulatedJob& job : jobs) job.request.demand.slots = 2;

    EXPECT_EQ(run(jobs).makespan, 100);
    EXPECT_THAT(starts, ::testing::Each(::testing::Field(&StartAttempt::slots, slots({0, 1}))));
}

TEST_F(Shared, AGpuInExclusiveModeHasOneJobAtATime) {
    cluster.slots[SlotId{0}].gpu = {.is_exclusive = true};

    EXPECT_EQ(run(fractions(3, 0.25)).makespan, 300);
    EXPECT_EQ(run(sharers(3, 0.1)).makespan, 3000);
}

TEST_F(Shared, JobsThatMostlyWaitArePackedPastTwo) {
    const Metrics metrics = run(sharers(8, 0.1));

    EXPECT_LT(metrics.makespan, 1200);
    EXPECT_EQ(metrics.restarts, 0);
}

TEST_F(Shared, JobsThatFillTheirGpuAreNotEvenTried) {
    const Metrics metrics = run(sharers(4, 0.92));

    EXPECT_EQ(metrics.mean_jct, 2500);
    EXPECT_EQ(metrics.restarts, 0);
}

TEST_F(Shared, ASiblingsPeakMemoryLimitsTheGroup) {
    const Metrics metrics = run(sharers(4, 0.1, 15 * gigabyte));

    EXPECT_NEAR(metrics.makespan, 2050, 50);
    EXPECT_EQ(metrics.restarts, 0);
}

TEST_F(Shared, APairThatLosesIsPartedAndNotTriedAgain) {
    PairTable pairs;
    pairs.add(DeviceId{}, sensitive, sensitive, 0.3, 0.3);

    const Metrics metrics = run(sharers(4, 0), &pairs);

    EXPECT_EQ(metrics.restarts, 1);
    EXPECT_LT(metrics.makespan, 4100);
}

TEST_F(Shared, AKnownPairNeedsNoTrialAndTheBestPartnersAreMatched) {
    PairTable pairs;
    pairs.add(DeviceId{}, sensitive, sensitive, 0.6, 0.6);
    pairs.add(DeviceId{}, insensitive, insensitive, 0.6, 0.6);
    pairs.add(DeviceId{}, sensitive, insensitive, 1, 1);
    policy.known_pairs = &pairs;
    auto jobs = sharers(4, 0);
    for (SimulatedJob& job : jobs) job.request.estimate = job.work;
    jobs[2].request.job_class = jobs[3].request.job_class = insensitive;

    const Metrics metrics = run(jobs, &pairs);

    EXPECT_EQ(metrics.makespan, 2000);
    EXPECT_EQ(metrics.restarts, 0);
}

TEST_F(Shared, AJobThatRunsOutOfMemoryBesideAnotherRunsAloneWithNoRetry) {
    const PairTable none_can_run;

    const Metrics metrics = run(sharers(3, 0), &none_can_run);

    EXPECT_EQ(metrics.restarts, 1);
    EXPECT_NEAR(metrics.makespan, 3000, 1e-6);
}

struct TwoSharers : ::testing::Test {
    template <typename Kind>
    std::vector<Kind> step(Time now, std::vector<Event> events) {
        std::vector<Kind> found;
        for (const Action& action : scheduler.step(now, std::move(events))) {
            if (const auto* one = std::get_if<Kind>(&action)) found.push_back(*one);
        }
        return found;
    }

    /// The second joins at 1 s, and from 2 s on both are known to take that long a step, not 1 s.
    void pair_up(Seconds step_together, Seconds timeout = never) {
        step<StartAttempt>(0, {Submitted{{{.demand = {.shares = true}, .timeout = timeout},
                                          {.demand = {.shares = true}}}}});
        ASSERT_EQ(step<StartAttempt>(1, {StepTimes{JobId{0}, {1}}}).size(), 1);
        for (const Time now : {1.5, 2.0}) {
            EXPECT_TRUE(step<StopAttempt>(now, {StepTimes{JobId{0}, {step_together}},
                                                StepTimes{JobId{1}, {step_together}}})
                            .empty());
        }
    }

    Cluster cluster = cluster_of({1});
    SpeedModel model{cluster, scores_of({1})};
    Scheduler scheduler{model};
};

TEST_F(TwoSharers, SharedTimeSaysNothingOfTheSlot) {
    pair_up(1.6);

    for (int now = 3; now < 10; ++now) {
        EXPECT_TRUE(step<Rescored>(now, {StepTimes{JobId{0}, {1.6}}}).empty());
    }
}

TEST_F(TwoSharers, TimeLostToANeighbourDoesNotCountAgainstTheTimeout) {
    pair_up(1.5, 100);

    // At two thirds of its speed, 100 s of its own take about 150.
    for (int now = 100; now < 145; ++now) EXPECT_TRUE(step<StopAttempt>(now, {}).empty()) << now;
    std::size_t stops = 0;
    for (int now = 145; now < 155; ++now) stops += step<StopAttempt>(now, {}).size();
    EXPECT_EQ(stops, 1);
}

TEST_F(TwoSharers, AnAttemptSaysHowMuchItsNeighboursSlowedIt) {
    pair_up(1.5);

    const auto ended = step<AttemptEnded>(1000, {RankExited{JobId{1}, {.time = 1000}}});

    EXPECT_NEAR(ended.at(0).crowding, 1.5, 0.01);
}

TEST_F(TwoSharers, ANewcomerThatShowsItsStepsOnlyAfterHoursKeepsItsWork) {
    const JobRequest sharer{.demand = {.shares = true}};
    step<StartAttempt>(0, {Submitted{{sharer, sharer}}});
    ASSERT_EQ(step<StartAttempt>(1, {StepTimes{JobId{0}, {1}}}).size(), 1);

    for (const Time now : {10'000, 10'010, 10'020}) {
        EXPECT_TRUE(step<StopAttempt>(now, {StepTimes{JobId{0}, {2.1}}, StepTimes{JobId{1}, {2.1}}})
                        .empty());
    }
}

TEST_F(TwoSharers, NoneJoinsBeforeTheHostsStepsAloneAreKnownUnlessItShowsNone) {
    const JobRequest sharer{.demand = {.shares = true}};
    step<StartAttempt>(0, {Submitted{{sharer, sharer}}});

    for (const Time now : {1, 2, 3, 4, 5}) {
        EXPECT_TRUE(step<StartAttempt>(now, {Utilised{JobId{0}, {0.1}}}).empty());
    }
    EXPECT_EQ(step<StartAttempt>(6, {Utilised{JobId{0}, {0.1}}}).size(), 1);
}

TEST_F(TwoSharers, AHostThatShowsStepsAfterAllIsGivenItsSlotBackToBeMeasured) {
    const JobRequest sharer{.demand = {.shares = true}};
    step<StartAttempt>(0, {Submitted{{sharer, sharer}}});
    step<StartAttempt>(1, {Utilised{JobId{0}, {0.1}}});
    ASSERT_EQ(step<StartAttempt>(6, {Utilised{JobId{0}, {0.1}}}).size(), 1);

    std::size_t parted = 0;
    for (const Time now : {10, 12, 14}) {
        parted +=
            step<StopAttempt>(now, {StepTimes{JobId{0}, {1}}, StepTimes{JobId{1}, {1}}}).size();
    }

    EXPECT_EQ(parted, 1);
    EXPECT_TRUE(step<StartAttempt>(15, {RankExited{JobId{1}, {.was_stopped = true}}}).empty());
    step<StartAttempt>(16, {StepTimes{JobId{0}, {1}}});
    EXPECT_EQ(step<StartAttempt>(18, {StepTimes{JobId{0}, {1}}}).size(), 1);
}

TEST_F(TwoSharers, AnIdleStartSaysNothingOfAJobsUse) {
    const JobRequest sharer{.demand = {.shares = true}};
    step<StartAttempt>(0, {Submitted{{sharer, sharer}}});
    for (const Time now : {1, 2, 3}) {
        step<StartAttempt>(now, {Utilised{JobId{0}, {now < 3 ? 0.0 : 1.0}}});
    }

    EXPECT_TRUE(step<StartAttempt>(3.5, {StepTimes{JobId{0}, {1}}}).empty());
}

TEST_F(TwoSharers, LightJobsThatHinderEachOtherArePartedAllAtOnce) {
    step<StartAttempt>(
        0, {Submitted{std::vector(5, JobRequest{.demand = {.shares = true}, .estimate = 8})}});
    for (const Time now : {1, 2}) step<StartAttempt>(now, {Utilised{JobId{0}, {0.01}}});
    ASSERT_EQ(step<StartAttempt>(2, {StepTimes{JobId{0}, {1}}}).size(), 4);
    std::vector<Event> steps;
    for (const JobId id : JobRange{0, 5}) steps.emplace_back(StepTimes{id, {25}});

    std::size_t parted = 0;
    for (const Time now : {12, 22, 32}) parted += step<StopAttempt>(now, steps).size();

    EXPECT_EQ(parted, 4);
}

TEST_F(TwoSharers, OutOfMemoryWithNoNeighbourIsAFailure) {
    step<StartAttempt>(0, {Submitted{{{.demand = {.shares = true}}}}});

    const auto ended =
        step<JobEnded>(1, {RankExited{JobId{0}, {.code = 1, .was_out_of_memory = true}}});

    EXPECT_EQ(ended.at(0).state, JobState::failed);
}

}  // namespace
}  // namespace berth::testing
