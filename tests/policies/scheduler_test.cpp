#include "policies/scheduling/scheduler.hpp"

#include <gmock/gmock.h>

#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr JobId first{0};
constexpr JobId second{1};
constexpr JobId third{2};

class SchedulerTest : public ::testing::Test {
protected:
    void step(Time now, std::vector<Event> events) {
        actions = scheduler.step(now, std::move(events));
    }
    void submit(std::vector<JobRequest> jobs) { step(0, {Submitted{std::move(jobs)}}); }
    void exit(JobId job, RankExit exit) { step(exit.time, {RankExited{job, exit}}); }

    template <typename Kind>
    [[nodiscard]] std::vector<Kind> all() const {
        std::vector<Kind> found;
        for (const Action& action : actions) {
            if (const auto* one = std::get_if<Kind>(&action)) found.push_back(*one);
        }
        return found;
    }

    [[nodiscard]] std::vector<JobId> started() const {
        std::vector<JobId> jobs;
        for (const StartAttempt& start : all<StartAttempt>()) jobs.push_back(start.job);
        return jobs;
    }

    Cluster cluster = cluster_of({3});
    SpeedModel model{cluster, scores_of({1, 1, 1})};
    Scheduler scheduler{model};
    std::vector<Action> actions;
};

TEST_F(SchedulerTest, AGangHoldsItsSlotsUntilItsLastRankIsGone) {
    submit({{.demand = {3}}, {}});
    exit(first, {.rank = 0});
    exit(first, {.rank = 1});
    EXPECT_THAT(started(), IsEmpty());

    exit(first, {.rank = 2});
    EXPECT_THAT(started(), ElementsAre(second));
}

TEST_F(SchedulerTest, AJobThatFailedToSaveIsNotPreemptedAgain) {
    const JobRequest urgent{.demand = {3}, .priority = 1};
    submit({{.checkpoints = true}});
    step(1000, {Submitted{{urgent}}});
    ASSERT_EQ(all<StopAttempt>().size(), 1);
    exit(first, {.code = 137, .time = 1030, .was_stopped = true});
    for (const std::size_t rank : {0U, 1U, 2U}) exit(second, {.rank = rank, .time = 1100});
    ASSERT_THAT(started(), ElementsAre(first));

    step(5000, {Submitted{{urgent}}});

    EXPECT_THAT(all<StopAttempt>(), IsEmpty());
}

TEST_F(SchedulerTest, ARetryGoesToAnotherSlot) {
    submit({{.retries = 1}});
    const Slots before = all<StartAttempt>().at(0).slots;

    exit(first, {.code = 1});

    EXPECT_NE(all<StartAttempt>().at(0).slots, before);
}

TEST_F(SchedulerTest, ALostRankUsesNoRetryButNotForEver) {
    submit({{}});
    int starts = 0;
    for (; !started().empty(); ++starts) exit(first, {.code = 137, .was_lost = true});

    EXPECT_EQ(starts, 4);
    EXPECT_EQ(all<JobEnded>().at(0).state, JobState::interrupted);
}

TEST_F(SchedulerTest, AJobThatEndedInAnEarlierLegFreesOrSkipsThoseThatWaitForIt) {
    submit({{.after = {{1, 2}}, .past = {.attempts = 2}},
            {.past = {.outcome = JobState::succeeded}},
            {.past = {.outcome = JobState::failed}},
            {.after = {{2, 3}}}});

    EXPECT_THAT(started(), ElementsAre(first));
    EXPECT_EQ(all<StartAttempt>().at(0).attempt, 2);
    EXPECT_EQ(all<JobEnded>().back().state, JobState::skipped);
}

TEST_F(SchedulerTest, AFailedRankStopsItsOwnJobAndNoOther) {
    submit({{.demand = {2}}, {}});
    const Slots gang = all<StartAttempt>().at(0).slots;

    exit(first, {.rank = 1, .code = 3});

    ASSERT_EQ(all<StopAttempt>().size(), 1);
    EXPECT_THAT(all<StopAttempt>()[0].slots, ElementsAre(gang[0]));
}

TEST_F(SchedulerTest, TheEarliestFailureIsBlamedEvenIfItIsReportedLate) {
    submit({{.demand = {3}}});
    exit(first, {.rank = 0, .code = 1, .time = 5.2});
    exit(first, {.rank = 2, .code = 139, .time = 5.1});
    exit(first, {.rank = 1, .code = 143, .time = 5.3, .was_stopped = true});

    EXPECT_EQ(all<AttemptEnded>().at(0).first_failure.value_or(RankExit{}).code, 139);
}

TEST_F(SchedulerTest, AJobIsRetriedAsOftenAsItAsksAndThenFails) {
    submit({{.retries = 1}});
    exit(first, {.code = 1});
    EXPECT_EQ(all<StartAttempt>().at(0).attempt, 1);

    exit(first, {.code = 1});
    EXPECT_EQ(all<JobEnded>().at(0).state, JobState::failed);
    EXPECT_TRUE(scheduler.is_idle());
}

TEST_F(SchedulerTest, ATimeoutFailsAJobEvenIfItThenExitsCleanly) {
    submit({{.timeout = 10}});
    EXPECT_EQ(all<WakeAt>().at(0).time, 10);

    step(10, {});
    EXPECT_EQ(all<StopAttempt>().at(0).cause, StopCause::timed_out);

    exit(first, {.time = 11, .was_stopped = true});
    EXPECT_EQ(all<JobEnded>().at(0).state, JobState::failed);
}

TEST_F(SchedulerTest, AFailureSkipsAllThatDependOnIt) {
    submit({{}, {.after = {JobRange::only(first)}}, {.after = {JobRange::only(second)}}});

    exit(first, {.code = 1});

    ASSERT_EQ(all<JobEnded>().size(), 3);
    EXPECT_EQ(all<JobEnded>()[2].state, JobState::skipped);
    EXPECT_EQ(all<JobEnded>()[2].blocked_by, second);
}

TEST_F(SchedulerTest, HigherPriorityGoesFirstAndThenTheLongerEstimate) {
    submit({{.demand = {3}, .estimate = 1},
            {.demand = {3}, .estimate = 9},
            {.demand = {3}, .priority = 1}});
    EXPECT_THAT(started(), ElementsAre(third));

    for (std::size_t rank = 0; rank < 3; ++rank) exit(third, {.rank = rank});
    EXPECT_THAT(started(), ElementsAre(second));
}

TEST_F(SchedulerTest, AnInterruptedJobIsNotRetriedAndNothingMoreStarts) {
    submit({{.demand = {2}, .retries = 5}, {.demand = {2}}});
    step(1, {Interrupted{0.5}});
    EXPECT_EQ(all<StopAttempt>().at(0).grace, 0.5);

    for (std::size_t rank = 0; rank < 2; ++rank) exit(first, {rank, 143, 2, true});
    EXPECT_EQ(all<JobEnded>().at(0).state, JobState::interrupted);
    EXPECT_THAT(started(), IsEmpty());
}

TEST(FindCycle, NamesOnlyTheMembersOfTheCycle) {
    EXPECT_THAT(find_cycle({{1}, {2}, {1}}), ::testing::UnorderedElementsAre(1, 2));
    EXPECT_THAT(find_cycle({{0}}), ElementsAre(0));
    EXPECT_THAT(find_cycle({{1, 2}, {2}, {}}), IsEmpty());
}

}  // namespace
}  // namespace berth::testing
