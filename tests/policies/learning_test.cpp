#include <gmock/gmock.h>

#include "policies/scheduling/scheduler.hpp"
#include "policies/simulation/simulator.hpp"
#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class ScoreLearnerTest : public ::testing::Test {
protected:
    void see(JobId job, const Slots& on, const std::vector<Seconds>& seconds, int times = 1,
             std::vector<std::uint32_t> point = {}) {
        const JobRequest request{.point = std::move(point)};
        for (; times > 0; --times) {
            take(
                learner.observe(++now, {job, request.kind, request.point, sensitive, on, seconds}));
        }
    }

    void take(const std::vector<Rescored>& changes) {
        for (const Rescored& change : changes) {
            scores[change.job_class].of[change.slot] = change.score;
            if (change.verdict != SlotVerdict::none) {
                verdicts.emplace_back(change.slot, change.verdict);
            }
        }
    }

    [[nodiscard]] double score(std::size_t slot, ClassId job_class = sensitive) const {
        return scores[job_class].of[id_at<SlotId>(slot)];
    }

    Scores scores = scores_of({1, 1, 1, 1});
    ScoreLearner learner{scores};
    std::vector<std::pair<SlotId, SlotVerdict>> verdicts;
    Time now = 0;
};

TEST_F(ScoreLearnerTest, ASlotThatTurnsSlowIsNamedOnceAndSoIsItsRecovery) {
    const Slots gang = slots({0, 1, 2});
    see(JobId{}, gang, {5, 5, 5}, 20);

    see(JobId{}, gang, {5, 10, 5}, 4);
    EXPECT_NEAR(score(1), 2, 0.02);
    EXPECT_NEAR(score(1, insensitive), 2, 0.02);

    see(JobId{}, gang, {5, 5, 5}, 4);
    EXPECT_NEAR(score(1), 1, 0.02);
    EXPECT_NEAR(score(1, insensitive), 1, 0.02);
    EXPECT_THAT(verdicts, ElementsAre(std::pair(SlotId{1}, SlotVerdict::slow),
                                      std::pair(SlotId{1}, SlotVerdict::recovered)));
}

TEST_F(ScoreLearnerTest, AHiccupOrAChangeInTheWholeJobBlamesNoSlot) {
    see(JobId{}, slots({0, 1}), {5, 5}, 5);
    see(JobId{}, slots({0, 1}), {5, 50});
    see(JobId{}, slots({0, 1}), {20, 20}, 5);

    EXPECT_THAT(verdicts, IsEmpty());
    EXPECT_NEAR(score(1), 1, 0.02);
}

TEST_F(ScoreLearnerTest, ALoneRankIsComparedWithItsPastButMayWarmUp) {
    see(JobId{}, slots({0}), {9}, 2);
    see(JobId{}, slots({0}), {3}, 5);
    EXPECT_NEAR(score(0), 1, 0.02);

    see(JobId{}, slots({0}), {9}, 3);
    EXPECT_NEAR(score(0), 3, 0.05);
}

TEST_F(ScoreLearnerTest, SiblingsWhoseParametersAreUnknownVouchForNoOneWhoseAre) {
    for (const std::size_t i : {0U, 1U, 2U}) see(id_at<JobId>(i), slots({i}), {5}, 3);

    see(JobId{3}, slots({3}), {10}, 4, {0, 1});

    EXPECT_THAT(verdicts, IsEmpty());
}

TEST_F(ScoreLearnerTest, SiblingsCountOnlyAcrossAParameterThatIsShownNotToMatter) {
    see(JobId{0}, slots({0}), {5}, 1, {0, 0});
    see(JobId{1}, slots({1}), {5}, 1, {0, 1});
    see(JobId{4}, slots({0}), {5}, 1, {0, 3});

    see(JobId{2}, slots({2}), {15}, 3, {0, 2});
    see(JobId{3}, slots({3}), {15}, 3, {1, 0});

    EXPECT_THAT(verdicts, ElementsAre(std::pair(SlotId{2}, SlotVerdict::slow)));
}

TEST_F(ScoreLearnerTest, ASlotIsClearedIfTheSlownessFollowsTheJob) {
    for (const std::uint32_t sibling : {1U, 2U, 3U}) {
        see(JobId{sibling}, slots({3}), {5}, 1, {sibling});
    }

    for (const std::size_t slot : {0U, 1U, 2U}) see(JobId{}, slots({slot}), {10}, 4, {0});

    EXPECT_THAT(verdicts, ElementsAre(std::pair(SlotId{0}, SlotVerdict::slow),
                                      std::pair(SlotId{0}, SlotVerdict::cleared)));
    EXPECT_DOUBLE_EQ(score(0), 1);
    EXPECT_DOUBLE_EQ(score(0, insensitive), 1);
}

TEST_F(ScoreLearnerTest, AbsurdTimesLeaveAScoreFinite) {
    see(JobId{}, slots({0, 1}), {1e-300, 1e300}, 10);

    EXPECT_LT(score(1), 1e4);
}

TEST_F(ScoreLearnerTest, WhatIsNotSeenAgainFades) {
    see(JobId{}, slots({0, 1, 2}), {5, 20, 5}, 3);

    take(learner.fade(now + 600));
    EXPECT_NEAR(score(1), 2, 0.02);
    take(learner.fade(now + 6000));
    EXPECT_NEAR(score(1), 1, 0.02);
}

TEST_F(ScoreLearnerTest, NoisySamplesAverageOut) {
    Random random(1);
    const std::vector truth{0.95, 1.0, 1.05, 1.0};
    for (int round = 0; round < 200; ++round) {
        std::vector<Seconds> seconds = truth;
        for (Seconds& time : seconds) time *= 7 * random.log_normal(0.03);
        see(JobId{}, slots({0, 1, 2, 3}), seconds);
    }

    for (std::size_t slot = 0; slot < 4; ++slot) {
        EXPECT_NEAR(score(slot) / score(1), truth[slot], 0.025);
    }
    EXPECT_THAT(verdicts, IsEmpty());
}

TEST(ClassByUtilisation, TakesTheFirstRuleThatMatches) {
    EXPECT_EQ(class_by_utilisation({0.9, 0.3, 0.7}, 0), compute_class);
    EXPECT_EQ(class_by_utilisation({0.9, 0.8, 0.5}, 0), memory_class);
    EXPECT_EQ(class_by_utilisation({0.9, 0.3, 0.2}, 0), mixed_class);
    EXPECT_EQ(class_by_utilisation({0.9, 0.3, 0.7}, 0.6), memory_class);
    EXPECT_EQ(class_by_utilisation({0.9, 0.7}, 0), memory_class);
}

TEST(Classifier, PicksTheClassWhoseScoresExplainTheTimesIfOneClearlyDoes) {
    const JobRequest request;
    const Slots gang = slots({0, 1});
    const auto verdict = [&](const std::vector<double>& scores, const std::vector<Seconds>& seconds,
                             ClassId present) {
        return Classifier().observe({JobId{}, request.kind, request.point, present, gang, seconds},
                                    scores_of(scores));
    };

    EXPECT_EQ(verdict({1, 2}, {3, 5.8}, insensitive), sensitive);
    EXPECT_EQ(verdict({1, 2}, {3, 3.1}, sensitive), insensitive);
    EXPECT_EQ(verdict({1, 1.02}, {3, 3.06}, insensitive), std::nullopt);
}

/// One job, which finds out that the slot it was given is three times as slow as the other.
JobOutcome on_a_wrong_profile(bool checkpoints, Seconds restart_cost) {
    const Cluster cluster = cluster_of({4});
    const SpeedModel truth{cluster, scores_of({3, 1, 1, 1})};
    const SpeedModel estimates{cluster, scores_of({1, 1, 1, 1.05})};
    const std::vector<SimulatedJob> jobs{
        {{.demand = {3}, .estimate = 1000, .checkpoints = checkpoints}, 0, 1000}};
    return simulate({truth, estimates, {.restart_cost = restart_cost, .round = 10}, 0.0}, jobs)
        .front();
}

TEST(Moving, AJobThatCheckpointsLeavesASlowSlotIfThatOutweighsItsRestart) {
    EXPECT_EQ(on_a_wrong_profile(true, 20).restarts, 1);
    EXPECT_LT(on_a_wrong_profile(true, 20).finish, 1150);
    EXPECT_EQ(on_a_wrong_profile(true, 700).restarts, 0);
    EXPECT_EQ(on_a_wrong_profile(false, 20).finish, 3000);
}

TEST(LocalityPenalty, IsMeasuredOnOneJobAndDecidesWhereItsSiblingGoes) {
    const Cluster cluster = cluster_of({2, 2});
    const SpeedModel model{cluster, scores_of({1, 1.5, 1, 1.5})};
    const auto siblings_slots = [&](double collective_share) {
        Scheduler scheduler(model);
        const JobRequest first{.demand = {2}};
        std::ignore = scheduler.step(
            0, {Submitted{{first, {.demand = {2}, .after = {JobRange::only(JobId{})}}}}});
        const auto actions =
            scheduler.step(1, {StepTimes{JobId{}, {}, collective_share}, RankExited{JobId{}, {0}},
                               RankExited{JobId{}, {1}}});
        return std::get<StartAttempt>(actions.back()).slots;
    };

    EXPECT_EQ(siblings_slots(0.01), slots({0, 2}));
    EXPECT_EQ(siblings_slots(0.3), slots({0, 1}));
}

}  // namespace
}  // namespace berth::testing
