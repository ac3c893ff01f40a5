#include <vector>

#include <gtest/gtest.h>

#include "policies/batch/requeue.hpp"
#include "policies/batch/time_left.hpp"

namespace berth {
namespace {

TEST(Requeue, NeedsWorkLeftLegsToSpareAndProgress) {
    using enum RequeueVerdict;
    const auto verdict = [](StoppedRun run, bool made_progress = true) {
        run.most_legs = 3;
        return decide_requeue(run, [&] { return made_progress; });
    };

    EXPECT_EQ(verdict({.jobs_left = 1, .legs = 2}), jobs_left);
    EXPECT_EQ(verdict({.must_serve_on = true}), serve_on);
    EXPECT_EQ(verdict({.jobs_left = 1, .was_preempted = true}, false), jobs_left);
    EXPECT_EQ(verdict({.jobs_left = 1}, false), no_progress);
    EXPECT_EQ(verdict({.jobs_left = 1, .legs = 3}), too_many_legs);
    EXPECT_EQ(verdict({.jobs_left = 1, .needs_its_owner = true}), needs_its_owner);
    EXPECT_EQ(verdict({.is_live = true, .jobs_left = 1}), still_going);
    EXPECT_EQ(verdict({}), nothing_left);
}

TEST(Requeue, AnInterruptedJobGetsFurtherOnlyByACheckpoint) {
    const auto saved = [] { return true; };
    const auto did_not_save = [] { return false; };
    constexpr JobState cut = JobState::interrupted;

    EXPECT_TRUE(got_further({.outcome = JobState::failed}, did_not_save));
    EXPECT_FALSE(got_further({.outcome = cut, .reached_a_later_step = true}, saved));
    EXPECT_FALSE(got_further({.outcome = cut, .checkpoints = true}, did_not_save));
    EXPECT_TRUE(got_further({.outcome = cut, .checkpoints = true}, saved));
    EXPECT_TRUE(got_further({cut, false, true, true}, did_not_save));
}

/// On two slots, the first of which job 0 holds if it is running.
TimeLeft forecast_of(const std::vector<JobToForecast>& jobs) {
    const bool is_held = jobs[0].stage == JobToForecast::Stage::running;
    return forecast_time_left(
        {jobs.size(),
         [&](JobId id) { return jobs[index_of(id)]; },
         {{PoolId{}, {is_held ? std::optional(JobId{}) : std::nullopt, std::nullopt}}}});
}

TEST(TimeLeft, AWideJobWaitsForItsSlotsAndAnotherForIt) {
    const std::vector<Prerequisite> wide{{2, 3}};

    const TimeLeft left =
        forecast_of({{.stage = JobToForecast::Stage::running, .estimate = 100, .seconds_run = 40},
                     {.estimate = 5, .after = wide},
                     {.estimate = 30, .slots = 2}});

    EXPECT_EQ(left.seconds, 60 + 30 + 5);
    EXPECT_EQ(left.untimed_jobs, 0);
}

TEST(TimeLeft, ASweepsFinishedMembersBeatItsEstimate) {
    const JobToForecast member{.sweep = "s", .estimate = 1};
    const JobToForecast done{.stage = JobToForecast::Stage::ended, .sweep = "s", .seconds_run = 10};

    EXPECT_EQ(forecast_of({done, member, member, member}).seconds, 20);
}

TEST(TimeLeft, ALimitedSweepTakesItsTurnsWhileOtherJobsUseTheOtherSlot) {
    const JobToForecast member{.sweep = "s", .estimate = 10, .most_at_once = 1};
    JobToForecast running = member;
    running.stage = JobToForecast::Stage::running;
    running.seconds_run = 4;

    EXPECT_EQ(forecast_of({running, member, member, {.estimate = 25}}).seconds, 6 + 10 + 10);
}

TEST(TimeLeft, IsNotKnownForAJobWithNoEstimateOrPastIt) {
    const TimeLeft left = forecast_of(
        {{.stage = JobToForecast::Stage::running, .estimate = 10, .seconds_run = 11}, {}});

    EXPECT_EQ(left.seconds, std::nullopt);
    EXPECT_EQ(left.untimed_jobs, 2);
}

}  // namespace
}  // namespace berth
