// The engine's races, on fake workers in virtual time.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/status/run_status.hpp"
#include "record/storage/run_watch.hpp"
#include "tests/support/virtual_run.hpp"

namespace berth::runtime {
namespace {

using namespace berth::testing;

using record::EndReason;
using record::StopReason;
using ::testing::ElementsAre;
using ::testing::Pair;

FakeWorkers::Program always(const Behaviour& behaviour) {
    return [behaviour](const FakeTask& /*task*/) { return behaviour; };
}

std::vector<EndReason> end_reasons(const VirtualRun& run) {
    std::vector<EndReason> reasons;
    for (const AttemptFinished& event : run.all<AttemptFinished>()) {
        reasons.push_back(event.attempt.end_reason);
    }
    return reasons;
}

TEST(Engine, FiveJobsOfAMinuteTakeThreeMinutesOnTwoSlots) {
    VirtualRun run;
    run.spec.jobs = sweep_named("a", {1, 2, 3, 4, 5});
    run.program = always({.runs_for = 60});

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_NEAR(run.workers->elapsed(), 180, 1e-3);
}

TEST(Engine, ProbesAreTasksLikeAnyOtherAndSteerTheJobToTheFasterSlot) {
    VirtualRun run;
    run.spec.jobs = {job_named("a")};
    run.spec.scoring = ProbeAll{false};
    run.program = [](const FakeTask& task) {
        const double rate = task.slot == SlotId{0} ? 1e9 : 2e9;
        return Behaviour{
            .reports = {
                {0.5, {.metrics = {{"flops_per_second", rate}, {"bytes_per_second", rate}}}}}};
    };

    std::ignore = run.run_leg();

    ASSERT_EQ(run.workers->tasks().size(), 3);
    EXPECT_EQ(run.workers->tasks().back().slot, SlotId{1});
}

TEST(Engine, ARankThatFailsStopsItsGangAndIsTheOneBlamed) {
    VirtualRun run;
    run.spec.jobs = {job_named("a", [](JobTemplate& job) { job.ranks = 2; })};
    run.program = [](const FakeTask& task) {
        return task.rank == 1 ? Behaviour{.runs_for = 5, .exit_code = 3}
                              : Behaviour{.runs_for = hour, .stops_in = 2};
    };

    EXPECT_EQ(run.run_leg().outcome, Outcome::failed);
    const record::AttemptRow attempt = run.all<AttemptFinished>().at(0).attempt;
    EXPECT_EQ(attempt.failed_rank, 1);
    EXPECT_EQ(attempt.exit_code, 3);
    EXPECT_NEAR(attempt.end - attempt.start, 7, 1e-3);
}

TEST(Engine, AJobThatSucceedsInTheTurnOfASignalHasSucceeded) {
    VirtualRun run({1});
    run.spec.jobs = {job_named("first"), job_named("second")};
    run.program = always({.runs_for = 10});
    run.before_next_leg = [](FakeWorkers& workers) { workers.send_after(10, Signalled{}); };

    const LegResult result = run.run_leg();

    EXPECT_EQ(result.outcome, Outcome::stopped_early);
    EXPECT_EQ(result.stop.reason, StopReason::signal);
    EXPECT_THAT(run.outcomes(),
                ElementsAre(Pair("first", JobState::succeeded), Pair("second", JobState::queued)));
}

TEST(Engine, ASecondSignalCutsTheGraceShort) {
    VirtualRun run;
    run.spec.jobs = {job_named("a")};
    run.program = always({.runs_for = hour, .stops_in = hour});
    run.before_next_leg = [](FakeWorkers& workers) {
        workers.send_after(10, Signalled{});
        workers.send_after(12, Signalled{0});
    };

    std::ignore = run.run_leg();

    EXPECT_NEAR(run.workers->elapsed(), 12, 1e-3);
}

TEST(Engine, ASignalDuringTheProbeStartsNoJob) {
    VirtualRun run;
    run.spec.jobs = {job_named("a")};
    run.spec.scoring = ProbeAll{false};
    run.before_next_leg = [](FakeWorkers& workers) { workers.send_after(0.5, Signalled{}); };

    EXPECT_EQ(run.run_leg().stop.reason, StopReason::signal);
    EXPECT_TRUE(run.starts().empty());
}

TEST(Engine, AJobOnALostSlotStartsAgainOnlyOnceItIsGoneAndUsesNoRetry) {
    VirtualRun run;
    run.spec.jobs = {job_named("a")};
    run.program = always({.runs_for = 10, .stops_in = hour});
    run.before_next_leg = [](FakeWorkers& workers) {
        workers.after(
            4, [&workers] { workers.lose({workers.tasks().front().slot}, "its node died"); });
    };

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    const std::vector<FakeTask>& tasks = run.workers->tasks();
    EXPECT_THAT(end_reasons(run), ElementsAre(EndReason::lost, EndReason::none));
    EXPECT_GE(tasks.at(1).start, tasks.at(0).end);
    EXPECT_EQ(run.state().jobs.begin()->row.failures, 0);
}

TEST(Engine, AGangHasStalledOnlyWhenAllItsRanksAreSilent) {
    VirtualRun run;
    run.spec.jobs = {job_named("a", [](JobTemplate& job) {
        job.ranks = 2;
        job.stall_timeout = 30;
    })};
    run.program = [](const FakeTask& task) {
        return Behaviour{.runs_for = hour, .falls_silent_after = task.rank == 0 ? 0.0 : 100.0};
    };

    std::ignore = run.run_leg();

    EXPECT_THAT(end_reasons(run), ElementsAre(EndReason::stalled, EndReason::stalled));
    EXPECT_NEAR(run.workers->tasks().front().end - FakeWorkers::first_moment, 130, 0.2);
}

TEST(Engine, EveryJobIsGoneBeforeTheTimeLimitThoughItIgnoresTheStop) {
    VirtualRun run;
    run.spec.jobs = {job_named("a")};
    run.program = always({.runs_for = hour, .stops_in = hour});
    run.time_limit = 600;

    EXPECT_EQ(run.run_leg().stop.reason, StopReason::time_limit);
    EXPECT_THAT(end_reasons(run), ElementsAre(EndReason::out_of_time));
    EXPECT_NEAR(run.workers->elapsed(), 585, 1e-3);
}

TEST(Engine, ACancelThatComesAsTheJobEndsLeavesItSucceeded) {
    VirtualRun run;
    run.spec.jobs = {job_named("a"), job_named("b", [](JobTemplate& job) { job.after = {"a"}; })};
    run.program = always({.runs_for = 10});
    run.command_at(10, {Cancel{{JobId{0}}}});

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
}

TEST(Engine, AJobThatIsSubmittedLaterWaitsForAWholeSweep) {
    VirtualRun run({3});
    run.spec.jobs = sweep_named("train", {1, 2});
    run.program = [](const FakeTask& task) {
        return Behaviour{.runs_for = task.job.ends_with("2") ? 50.0 : 10.0};
    };
    run.command_at(
        20, {Submit{{job_named("compare", [](JobTemplate& job) { job.after = {"train"}; })}}});

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_NEAR(run.workers->tasks().back().start - FakeWorkers::first_moment, 50, 1e-3);
}

TEST(Engine, TheRecordHasTheSchedulersReasonForAWait) {
    VirtualRun run({1});
    run.spec.jobs = {job_named("a"), job_named("b")};
    run.program = always({.runs_for = 10});
    std::map<JobId, record::WaitRow> waits;
    run.before_next_leg = [&](FakeWorkers& workers) {
        workers.after(5, [&] { waits = record::RunWatch(run.folder).state().waits; });
    };

    std::ignore = run.run_leg();

    ASSERT_EQ(waits.size(), 1);
    EXPECT_EQ(waits.at(JobId{1}).reason, WaitReason::slots_busy);
    EXPECT_EQ(waits.at(JobId{1}).free_slots, 0);
}

TEST(Engine, ALauncherThatHoldsANodeIsRecordedWithItsOwnRanks) {
    VirtualRun run({4});
    run.spec.jobs = {job_named("deepspeed", [](JobTemplate& job) {
        job.ranks = 4;
        job.launch = LaunchMode::per_node;
        job.needs_one_node = true;
    })};

    std::ignore = run.run_leg();

    EXPECT_EQ(run.state().jobs.begin()->row.ranks, 4);
}

}  // namespace
}  // namespace berth::runtime
