#include "policies/simulation/holds.hpp"

#include <gmock/gmock.h>

#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

class HoldsTest : public ::testing::Test {
protected:
    /// The grid is dirty but for the fifth and sixth hours.
    [[nodiscard]] HoldPlan plan(double idle_watts, const std::vector<JobRequest>& jobs) const {
        const Rate grid(
            {{{0, 4 * hour}, 500}, {{4 * hour, 6 * hour}, 50}, {{6 * hour, 24 * hour}, 500}},
            std::nullopt);
        const IdVector<SlotId, SlotPower> power(2, {idle_watts, 400});
        return plan_holds({model, policy, power, grid, 0}, jobs);
    }

    static JobRequest due_in(double hours) { return {.estimate = hour, .deadline = hours * hour}; }

    Cluster cluster = cluster_of({2});
    SpeedModel model{cluster, scores_of({1, 1})};
    Policy policy;
};

TEST_F(HoldsTest, AJobIsHeldWhenThatSavesMoreThanTheIdleSlotsEmit) {
    const HoldPlan held = plan(10, {due_in(12)});

    EXPECT_THAT(held.holds, ElementsAre(4 * hour));
    EXPECT_NEAR(held.grams_if_none, 0.41 * 500, 1e-6);
    EXPECT_NEAR(held.grams, 0.02 * 4 * 500 + 0.41 * 50, 1e-6);
    EXPECT_THAT(plan(60, {due_in(12)}).holds, ElementsAre(0));
}

TEST_F(HoldsTest, JobsMayBeWorthHoldingTogetherThoughNoneIsAlone) {
    EXPECT_THAT(plan(60, {due_in(12), due_in(13), due_in(14), due_in(15)}).holds, Each(4 * hour));
}

TEST_F(HoldsTest, WaitingIsFreeWhileOtherWorkKeepsTheAllocation) {
    EXPECT_THAT(plan(300, {{.estimate = 8 * hour}, due_in(12)}).holds, ElementsAre(0, 4 * hour));
}

TEST_F(HoldsTest, NoJobIsHeldPastItsDeadlineOrTheTimeLimit) {
    EXPECT_THAT(plan(10, {due_in(4)}).holds, ElementsAre(0));
    policy.ends_at = 4 * hour;
    EXPECT_THAT(plan(10, {due_in(12)}).holds, ElementsAre(0));
}

TEST_F(HoldsTest, NoJobIsHeldIfOneOfUnknownLengthCouldTakeItsSlots) {
    JobRequest urgent = due_in(12);
    urgent.priority = 1;

    EXPECT_THAT(plan(10, {urgent, {}, {}}).holds, Each(0));
}

TEST_F(HoldsTest, AJobThatWaitsForAHeldOneKeepsItsOwnDeadline) {
    const HoldPlan held =
        plan(10, {due_in(12), {.after = {{0, 1}}, .estimate = hour, .deadline = 3 * hour}});

    EXPECT_THAT(held.holds, Each(0));
    EXPECT_THAT(held.late, ::testing::IsEmpty());
    EXPECT_THAT(plan(10, {due_in(0.5)}).late, ElementsAre(JobId{0}));
}

}  // namespace
}  // namespace berth::testing
