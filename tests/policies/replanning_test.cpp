// When a running service plans again, when it switches, and how its old replicas leave.
#include "policies/mixing/replanning.hpp"

#include <tuple>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "policies/mixing/rolling_replacement.hpp"
#include "tests/support/services.hpp"

namespace berth::replanning_test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using testing::linear_model;
using enum ReplanTrigger::Verdict;

std::vector<std::size_t> one_replica() {
    return {0};
}
std::vector<std::size_t> eight_of_one_kind() {
    return {0, 0, 0, 0, 0, 0, 0, 0};
}

TEST(RollingReplacement, OldReplicasStayUntilTheNewAreReadyAndThenAllLeave) {
    RollingReplacement replacement;
    const std::vector<std::size_t> surplus{0, 0};

    EXPECT_THAT(replacement.choose_leavers({.submitted = 2, .blocked = {0}, .serving = 2}, surplus),
                IsEmpty());
    EXPECT_THAT(replacement.choose_leavers({.blocked = {0}, .starting = 1, .serving = 3}, surplus),
                IsEmpty());
    EXPECT_THAT(replacement.choose_leavers({.blocked = {0}, .serving = 4}, surplus),
                ElementsAre(0, 1));
    EXPECT_FALSE(replacement.is_switching());
}

TEST(RollingReplacement, WithNoFreeSlotAQuarterLeaveAtATime) {
    RollingReplacement replacement;
    const std::vector<std::size_t> six(6, 0);

    EXPECT_THAT(replacement.choose_leavers({.blocked = {8}, .serving = 8}, eight_of_one_kind()),
                ElementsAre(0, 1));
    EXPECT_THAT(replacement.choose_leavers({.blocked = {8}, .serving = 6, .leaving = 2}, six),
                IsEmpty());
    EXPECT_THAT(replacement.choose_leavers({.blocked = {6}, .starting = 2, .serving = 6}, six),
                IsEmpty());
    EXPECT_TRUE(replacement.is_switching());
    EXPECT_THAT(replacement.choose_leavers({.blocked = {6}, .serving = 8}, six), ElementsAre(0, 1));
}

TEST(RollingReplacement, ALoneReplicaMakesRoomAndTheSwitchLastsUntilItsSuccessorIsReady) {
    RollingReplacement replacement;

    EXPECT_THAT(replacement.choose_leavers({.blocked = {1}, .serving = 1}, one_replica()),
                ElementsAre(0));
    std::ignore = replacement.choose_leavers({.blocked = {0}, .starting = 1}, {});
    EXPECT_TRUE(replacement.is_switching());
    std::ignore = replacement.choose_leavers({.blocked = {0}, .serving = 1}, {});
    EXPECT_FALSE(replacement.is_switching());
}

TEST(RollingReplacement, OnlyAsManyLeaveAsAreWaitedForAndOnlyFromThatKindOfSlot) {
    RollingReplacement replacement;
    const std::vector<std::size_t> surplus{0, 0, 1, 1};

    EXPECT_THAT(replacement.choose_leavers({.blocked = {0, 1}, .serving = 16}, surplus),
                ElementsAre(2));
}

TEST(RollingReplacement, ASwitchEndsWhenNoMoreRoomCanBeMade) {
    RollingReplacement replacement;
    std::ignore = replacement.choose_leavers({.blocked = {2}, .serving = 1}, one_replica());

    std::ignore = replacement.choose_leavers({.blocked = {1}, .serving = 1}, {});

    EXPECT_FALSE(replacement.is_switching());
}

/// One variant that takes 10 ms on either of two kinds of slot, whose idle cost rates differ.
PlanInputs inputs_with(double first_cost_rate, double second_cost_rate) {
    return {{.accuracies = {1},
             .deployments = {{0}},
             .configs = {{0, 0, 1, first_cost_rate, {{1, linear_model(10)}}},
                         {0, 1, 1, second_cost_rate, {{1, linear_model(10)}}}},
             .slots = {1, 1}},
            SizeMix({{1, 1}}),
            {.load = 10, .slots = {1, 1}, .intensity = 100, .ahead = {{{0, never}, 100}}},
            {1, 1}};
}

class Trigger : public ::testing::Test {
protected:
    void SetUp() override { ASSERT_EQ(trigger.judge(inputs, 0), simulate_and_search); }

    PlanInputs inputs = inputs_with(100, 100);
    ReplanTrigger trigger{AccuracyGoal{}};
};

TEST_F(Trigger, SearchesOnceForEachChangeOfTheForecast) {
    EXPECT_EQ(trigger.judge(inputs, 1000), keep_plan);
    for (double* figure :
         {&inputs.forecast.load, &inputs.forecast.headroom, &inputs.forecast.intensity}) {
        *figure *= 2;
        EXPECT_EQ(trigger.judge(inputs, 1000), search);
        EXPECT_EQ(trigger.judge(inputs, 1000), keep_plan);
    }
    inputs.forecast.slots = {1, 0};
    EXPECT_EQ(trigger.judge(inputs, 1000), search);
}

TEST_F(Trigger, LatencyMayDriftByFifteenPercentFromWhatWasLastSimulated) {
    inputs.catalogue.configs[0].sharings[0].model = linear_model(11);
    EXPECT_EQ(trigger.judge(inputs, 10), keep_plan);

    inputs.catalogue.configs[0].sharings[0].model = linear_model(12);
    EXPECT_EQ(trigger.judge(inputs, 20), simulate_and_search);
    EXPECT_EQ(trigger.judge(inputs, 30), keep_plan);
}

TEST_F(Trigger, DriftIsSimulatedAtMostEveryFiveSeconds) {
    inputs.sizes = SizeMix({{4, 1}});

    EXPECT_EQ(trigger.judge(inputs, 4.9), keep_plan);
    EXPECT_EQ(trigger.judge(inputs, 5), simulate_and_search);
}

TEST_F(Trigger, AConfigThatIsGivenUpIsSimulatedAtOnce) {
    inputs.catalogue.configs[1].sharings.clear();

    EXPECT_EQ(trigger.judge(inputs, 0.5), simulate_and_search);
}

TEST_F(Trigger, WithAFloorAPlanStandsForFiveSeconds) {
    ReplanTrigger with_floor({.floor = 0.5});
    std::ignore = with_floor.judge(inputs, 0);

    EXPECT_EQ(with_floor.judge(inputs, 4.9), keep_plan);
    EXPECT_EQ(with_floor.judge(inputs, 5), search);
}

DeploymentPlan on_first() {
    return {{1, 0}, {0, 0}};
}
DeploymentPlan on_second() {
    return {{0, 0}, {1, 0}};
}
DeploymentPlan on_both() {
    return {{1, 0}, {1, 0}};
}

DeploymentPlan plan_for(const PlanInputs& inputs, const DeploymentPlan& current) {
    MixPlanner planner(inputs.catalogue, LoadTest{.rules = testing::rules_of("berth", 200),
                                                  .sizes = inputs.sizes,
                                                  .requests = 300,
                                                  .seeds = 1});
    return choose_plan(planner, {}, inputs, current).plan;
}

TEST(ChoosePlan, ASwitchMustSaveThreePercent) {
    EXPECT_EQ(plan_for(inputs_with(100, 98), {}), on_second());
    EXPECT_EQ(plan_for(inputs_with(100, 98), on_first()), on_first());
    EXPECT_EQ(plan_for(inputs_with(100, 96), on_first()), on_second());
}

TEST(ChoosePlan, APlanThatCannotCarryTheLoadIsLeftWhateverThatCosts) {
    PlanInputs inputs = inputs_with(100, 100);
    inputs.forecast.load = 150;

    EXPECT_EQ(plan_for(inputs, on_first()), on_both());
}

TEST(ChoosePlan, ASlotThatAnotherJobHoldsIsWaitedForOnlyIfTheFreeOnesAreTooFew) {
    PlanInputs inputs = inputs_with(50, 100);
    inputs.forecast.slots = {0, 1};
    EXPECT_EQ(plan_for(inputs, {}), on_second());

    inputs.forecast.load = 150;
    EXPECT_EQ(plan_for(inputs, {}), on_both());
}

TEST(ChoosePlan, WithNoUsableConfigThereIsNoPlan) {
    PlanInputs inputs = inputs_with(100, 100);
    for (ReplicaConfig& config : inputs.catalogue.configs) config.sharings.clear();

    EXPECT_THAT(plan_for(inputs, on_first()), IsEmpty());
}

}  // namespace
}  // namespace berth::replanning_test
