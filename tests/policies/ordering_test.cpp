#include <gmock/gmock.h>

#include "policies/ordering/gang_order.hpp"
#include "policies/ordering/gittins.hpp"
#include "policies/scheduling/dependencies.hpp"
#include "policies/simulation/metrics.hpp"
#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;

constexpr bool checkpoints = true;

SimulatedJob job(Time submit, std::size_t ranks, Seconds work, bool can_be_preempted = false,
                 KindId kind = {}) {
    return {{.demand = {ranks, Shape::any},
             .estimate = work,
             .checkpoints = can_be_preempted,
             .kind = kind},
            submit,
            work};
}

std::vector<JobOutcome> on_equal_slots(int count, const Policy& policy,
                                       const std::vector<SimulatedJob>& jobs) {
    const Cluster cluster = cluster_of({count});
    const SpeedModel model{cluster, scores_of(std::vector(cluster.slots.size(), 1.0))};
    return simulate({model, model, policy}, jobs);
}

std::vector<Time> finishes(const std::vector<JobOutcome>& outcomes) {
    std::vector<Time> times;
    times.reserve(outcomes.size());
    for (const JobOutcome& outcome : outcomes) times.push_back(outcome.finish);
    return times;
}

TEST(GittinsRank, IsTheLeastServiceForACompletion) {
    const GittinsRank rank({{1, 1}, {6, 1}, {14, 1}});

    EXPECT_DOUBLE_EQ(rank.at(0), 3);
    EXPECT_DOUBLE_EQ(rank.at(1), 9);
    EXPECT_DOUBLE_EQ(rank.at(6), 8);
    EXPECT_DOUBLE_EQ(rank.at(20), 20);
}

TEST(SizeModel, WithNoDataTheYoungestJobGoesFirst) {
    SizeModel sizes(1);

    EXPECT_LT(sizes.rank({}, 10), sizes.rank({}, 100));
}

TEST(SizeModel, JobsThatHaveNotFinishedCountAsFarAsTheyGot) {
    SizeModel sizes(1);
    const SizeGroup quick{KindId{0}};
    const SizeGroup mostly_long{KindId{1}};
    for (const SizeGroup& group : {quick, mostly_long}) {
        for (int i = 0; i < 3; ++i) {
            sizes.note_progress(group, 0, 100);
            sizes.note_completion(group, 100);
        }
    }
    for (int i = 0; i < 30; ++i) sizes.note_progress(mostly_long, 0, 10'000);

    EXPECT_GT(sizes.rank(mostly_long, 0), 3 * sizes.rank(quick, 0));
    EXPECT_GT(sizes.mean_size(mostly_long), 5'000);
}

TEST(PalsWorkedExample, GivesItsFinishTimesUnderEachPolicy) {
    const Cluster cluster = cluster_of({4, 4});
    SpeedModel model{cluster, scores_of({0.9, 0.9, 1.2, 2.5, 0.9, 1.0, 1.0, 1.2})};
    model.scores[sensitive].bins = model.scores[sensitive].of;
    std::vector jobs{job(0, 4, 1000, checkpoints), job(0, 2, 500, checkpoints),
                     job(100, 3, 700, checkpoints), job(100, 1, 100, checkpoints)};
    jobs[1].request.job_class = jobs[3].request.job_class = insensitive;
    const auto under = [&](PlacementPolicy placement, QueueOrder order) {
        return simulate(
            {model,
             model,
             {.placement = placement, .order = order, .locality_penalty = 1.5, .round = 360}},
            jobs);
    };

    EXPECT_THAT(finishes(under(placement_named("packed"), order_named("fifo"))),
                ElementsAre(2520, 720, 1440, 1080));
    EXPECT_THAT(finishes(under(placement_named("packed-sticky"), order_named("fifo"))),
                ElementsAre(2520, 720, 1440, 1080));
    EXPECT_THAT(finishes(under(placement_named("pm-first"), order_named("fifo"))),
                ElementsAre(1800, 720, 2160, 1080));
    EXPECT_THAT(finishes(under(placement_named("pal"), order_named("las"))),
                ElementsAre(1800, 1080, 1080, 720));
    EXPECT_THAT(finishes(under(placement_named("pal"), order_named("srtf"))),
                ElementsAre(1440, 720, 1800, 720));
    const Metrics pal = measure(jobs, under(placement_named("pal"), order_named("fifo")), 8);
    EXPECT_EQ(pal.mean_jct, 1210);
    EXPECT_EQ(pal.utilisation, 0.75);
}

TEST(Backfill, AShortJobOvertakesButNoneDelaysTheBlockedOne) {
    const std::vector jobs{job(0, 2, 100), job(0, 4, 10), job(0, 2, 500), job(0, 2, 90)};

    EXPECT_THAT(finishes(on_equal_slots(4, {.order = order_named("backfill")}, jobs)),
                ElementsAre(100, 110, 610, 90));
    EXPECT_THAT(finishes(on_equal_slots(4, {.order = order_named("fifo")}, jobs)),
                ElementsAre(100, 110, 610, 200));
}

TEST(Backfill, ALongJobMayTakeSlotsThatTheBlockedOneWillNotNeed) {
    const std::vector jobs{job(0, 2, 100), job(0, 3, 10), job(0, 1, 500), job(0, 1, 500)};

    EXPECT_THAT(finishes(on_equal_slots(4, {.order = order_named("backfill")}, jobs)),
                ElementsAre(100, 110, 500, 610));
}

TEST(Preemption, IsOnlyForJobsThatCheckpointAndCostsTheirRestart) {
    const Policy policy{.order = order_named("shortest"), .restart_cost = 5};

    EXPECT_THAT(finishes(on_equal_slots(1, policy, {job(0, 1, 1000), job(50, 1, 10)})),
                ElementsAre(1000, 1010));
    EXPECT_THAT(finishes(on_equal_slots(1, policy, {job(0, 1, 1000, checkpoints), job(50, 1, 10)})),
                ElementsAre(1015, 60));
}

TEST(Preemption, IsNotWorthItForAJobThatIsNearlyAsShort) {
    const std::vector jobs{job(0, 1, 1000, checkpoints), job(900, 1, 90)};

    EXPECT_THAT(on_equal_slots(1, {.order = order_named("shortest"), .restart_cost = 60}, jobs),
                Each(Field(&JobOutcome::restarts, 0)));
}

TEST(Gittins, NeverSeesAnEstimate) {
    std::vector<SimulatedJob> jobs;
    Dice dice(1);
    while (jobs.size() < 30) {
        jobs.push_back(job(0, 1 + dice.below(3), dice.real(1, 500), checkpoints,
                           id_at<KindId>(dice.below(2))));
    }
    const std::vector<Time> honest =
        finishes(on_equal_slots(4, {.order = order_named("gittins")}, jobs));

    for (SimulatedJob& one : jobs) one.request.estimate = 1e6 / one.work;

    EXPECT_EQ(finishes(on_equal_slots(4, {.order = order_named("gittins")}, jobs)), honest);
}

TEST(Gittins, StartsWithTheKindThatWasShortInEarlierRuns) {
    const std::vector jobs{job(0, 1, 5000, false, KindId{0}), job(0, 1, 10, false, KindId{1})};
    Policy policy{.order = order_named("gittins")};
    EXPECT_EQ(on_equal_slots(1, policy, jobs)[1].finish, 5010);

    for (int i = 0; i < 3; ++i) {
        policy.history.insert(policy.history.end(),
                              {{{KindId{0}}, 4000, false}, {{KindId{1}}, 12, true}});
    }

    EXPECT_EQ(on_equal_slots(1, policy, jobs)[1].finish, 10);
}

TEST(Starvation, AWideJobEndsLongBeforeAStreamOfSmallOnesDoes) {
    for (const QueueOrder order : {order_named("makespan"), order_named("gittins"),
                                   order_named("shortest"), order_named("backfill")}) {
        for (const bool can_be_preempted : {false, true}) {
            std::vector jobs{job(0, 1, 100, can_be_preempted),
                             job(1, 4, 300, can_be_preempted, KindId{1})};
            for (int i = 1; i < 1500; ++i) jobs.push_back(job(30 * i, 1, 100, can_be_preempted));

            EXPECT_LT(on_equal_slots(4, {.order = order}, jobs)[1].finish, 10'000)
                << static_cast<int>(order) << can_be_preempted;
        }
    }
}

TEST(Starvation, JobsThatEndBeforeTheyMayBePreemptedDoNotKeepAWideJobOut) {
    std::vector jobs{job(0, 1, 100, checkpoints), job(1, 4, 300, checkpoints, KindId{1})};
    for (int i = 1; i < 1500; ++i) jobs.push_back(job(30 * i, 1, 100, checkpoints));

    EXPECT_LT(
        on_equal_slots(4, {.order = order_named("shortest"), .restart_cost = 60}, jobs)[1].finish,
        10'000);
}

TEST(Makespan, BeatsLongestFirstWhereThatStrandsAJob) {
    const std::vector jobs{job(0, 1, 3), job(0, 1, 3), job(0, 1, 2), job(0, 1, 2), job(0, 1, 2)};

    EXPECT_EQ(std::ranges::max(finishes(on_equal_slots(2, {}, jobs))), 6);
}

TEST(Makespan, StartsWithTheHeadOfTheLongestChain) {
    std::vector jobs{job(0, 1, 50), job(0, 1, 50), job(0, 1, 1), job(0, 1, 100)};
    jobs[3].request.after = {JobRange::only(JobId{2})};

    EXPECT_EQ(std::ranges::max(finishes(on_equal_slots(2, {}, jobs))), 101);
}

TEST(ChainsAfter, AddsUpTheLongestLineWhateverTheOrderOfIds) {
    const std::vector<JobRequest> jobs{{.after = {{1, 3}}, .estimate = 5},
                                       {.after = {{3, 4}}, .estimate = 10},
                                       {.after = {{3, 4}}, .estimate = 20},
                                       {.estimate = 1}};

    EXPECT_THAT(chains_after(jobs, 0), ElementsAre(0, 5, 5, 25));
}

TEST(GangOrder, PairsTheJobsThatFillTheClusterTogether) {
    const std::vector<GangJob> jobs{
        {.ranks = 3, .time = 9}, {.ranks = 2, .time = 10}, {.ranks = 2, .time = 10}};
    const GangStage stage{IdVector<ClassId, std::vector<double>>(1, {1, 1, 1, 1})};
    Random random(0);

    EXPECT_EQ(sum_of_finishes(jobs, {0, 1, 2}, stage), 47);
    EXPECT_EQ(sum_of_finishes(jobs, improve_order(jobs, {{0, 1, 2}}, stage, random), stage), 39);
}

}  // namespace
}  // namespace berth::testing
