// What a live run learns from its jobs, on fake workers in virtual time.
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/replay/replay.hpp"
#include "tests/support/made_up_run.hpp"
#include "tests/support/virtual_run.hpp"

namespace berth::runtime::learning_test {
namespace {

using namespace berth::testing;

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::StartsWith;

/// A report every 0.1 s. On the `slow` slot, steps compute three times as long from step `from` on.
Behaviour stepping(const FakeTask& task, int steps, SlotId slow, int from = 0) {
    Behaviour rank{.runs_for = 0.1 * steps};
    for (int step = 1; step <= steps; ++step) {
        const Seconds seconds = task.slot == slow && step >= from ? 0.03 : 0.01;
        rank.reports.push_back({0.1 * step, {.seconds = seconds, .collective_seconds = 0}});
    }
    return rank;
}

std::vector<SlotId> slots_of(const VirtualRun& run, const std::string& job) {
    std::vector<SlotId> used;
    for (const FakeTask& task : run.tasks_of(job)) used.push_back(task.slot);
    return used;
}

TEST(Learning, ASlotThatTurnsSlowIsNamedRecordedAndAvoided) {
    VirtualRun run({4});
    const Amend gang = [](JobTemplate& job) {
        job.ranks = 3;
        job.needs.job_class = "compute";
        if (job.name == "later") job.after = {"watch"};
    };
    run.spec.jobs = {job_named("watch", gang), job_named("later", gang)};
    run.program = [](const FakeTask& task) {
        return task.job == "watch" ? stepping(task, 60, SlotId{0}, 25) : Behaviour{};
    };

    std::ignore = run.run_leg();

    const std::vector<SlotJudged> judged = run.all<SlotJudged>();
    ASSERT_EQ(judged.size(), 1);
    EXPECT_EQ(judged[0].change.slot, SlotId{0});
    EXPECT_EQ(judged[0].change.verdict, SlotVerdict::slow);
    EXPECT_THAT(run.costs().summary.slow_slots, ElementsAre(::testing::Key(SlotId{0})));
    EXPECT_EQ(slots_of(run, "later"), slots({1, 2, 3}));
}

TEST(Learning, ABarThatSlowsDownBlamesItsSlotAndASecondSlowerBarDoesNot) {
    for (const std::uint32_t later_phase : {1U, 3U}) {
        VirtualRun run;
        run.spec.jobs = {job_named("a", [](JobTemplate& /*job*/) {})};
        run.program = [=](const FakeTask& /*task*/) {
            Behaviour rank{.runs_for = 20};
            for (int step = 1; step <= 100; ++step) {
                rank.reports.push_back({0.2 * step,
                                        {.step = step,
                                         .seconds = step < 50 ? 0.01 : 0.03,
                                         .folded_steps = 1,
                                         .source = record::MetricSource::output,
                                         .phase = step < 50 ? 1 : later_phase}});
            }
            return rank;
        };

        std::ignore = run.run_leg();

        EXPECT_EQ(run.all<SlotJudged>().size(), later_phase == 1 ? 1 : 0);
    }
}

TEST(Learning, OnlyAJobThatCheckpointsIsMovedOffASlowSlot) {
    for (const bool checkpoints : {true, false}) {
        VirtualRun run;
        run.spec.policy.restart_cost = 0.1;
        run.spec.jobs = {job_named("a", [=](JobTemplate& job) {
            job.needs.request.checkpoints = checkpoints;
            job.needs.request.estimate = hour;
        })};
        run.program = [](const FakeTask& task) {
            return task.attempt == 0 ? stepping(task, 120, SlotId{0}, 25) : Behaviour{};
        };

        EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
        EXPECT_EQ(slots_of(run, "a"), checkpoints ? slots({0, 1}) : slots({0}));
        if (!checkpoints) continue;
        EXPECT_THAT(run.all<AttemptStarted>().back().attempt.placement_reason,
                    StartsWith("moved from"));
        const analysis::RunCosts costs = analysis::costs_of(record::RecordReader(run.folder.root));
        const analysis::Replay replay(costs);
        EXPECT_NEAR(replay.workload(std::nullopt).jobs.at(0).work, replay.recorded_makespan(),
                    0.1 * replay.recorded_makespan());
    }
}

TEST(Learning, AJobIsClassifiedByItsStepTimesAndItsSiblingInheritsThat) {
    VirtualRun run;
    run.spec.scoring =
        Profile{{"compute", "memory"}, {{"n0", 0, "", {1, 1}}, {"n0", 1, "", {3, 1}}}};
    run.spec.jobs = sweep_named("a", {1, 2}, [](JobTemplate& job) {
        job.ranks = 2;
        job.needs.request.class_is_guess = true;
    });
    run.program = [](const FakeTask& task) {
        return task.job == "a-seed=1" ? stepping(task, 40, SlotId{1}) : Behaviour{};
    };

    std::ignore = run.run_leg();

    const KindClassified classified = run.all<KindClassified>().at(0);
    EXPECT_EQ(classified.job_class, "compute");
    EXPECT_EQ(classified.evidence, ClassEvidence::step_times);
    EXPECT_THAT(run.all<AttemptStarted>().at(1).attempt.placement_reason,
                StartsWith("compute score"));
    EXPECT_THAT(run.all<SlotJudged>(), IsEmpty());
}

TEST(Learning, AJobIsClassifiedByItsUseOfTheGpuUnlessItHasAClass) {
    struct Case {
        double memory;
        double compute;
        std::string expected;
    };
    for (const Case& each :
         {Case{0.8, unknown, "memory"}, Case{0.2, 0.7, "compute"}, Case{0.75, 0.3, "memory"}}) {
        VirtualRun run;
        run.use_gpus("Fake");
        run.spec.jobs = {
            job_named("unknown", [](JobTemplate& job) { job.needs.request.class_is_guess = true; }),
            job_named("declared")};
        run.program = [](const FakeTask& /*task*/) { return Behaviour{.runs_for = 5.5}; };
        run.before_next_leg = [&](FakeWorkers& workers) {
            for (int second = 1; second <= 5; ++second) {
                for (const SlotId slot : run.cluster.slots.ids()) {
                    workers.send_after(second, GpuUsed{{slot, workers.now() + second, 0.95,
                                                        each.memory, each.compute}});
                }
            }
        };

        std::ignore = run.run_leg();

        const record::RunState state = run.state();
        EXPECT_EQ(state.jobs[JobId{0}].row.job_class, each.expected);
        EXPECT_EQ(state.jobs[JobId{1}].row.job_class, "mixed");
    }
}

TEST(Learning, AnEarlierRunPutsTheLongerJobFirst) {
    VirtualRun earlier({1});
    earlier.spec.jobs = {job_named("brief"), job_named("lengthy")};
    earlier.program = [](const FakeTask& task) {
        return Behaviour{.runs_for = task.job == "brief" ? 1.0 : 10.0};
    };
    std::ignore = earlier.run_leg();
    VirtualRun run({1});
    run.spec.jobs = earlier.spec.jobs;
    run.spec.history = History({earlier.folder.root});

    std::ignore = run.run_leg();

    EXPECT_THAT(earlier.starts(), ElementsAre("brief", "lengthy"));
    EXPECT_THAT(run.starts(), ElementsAre("lengthy", "brief"));
}

TEST(Learning, AnEarlierRunGivesItsSpeedsAndTheWorkThatGoesWithThem) {
    MadeUpRun earlier(2);
    earlier.slots[1].device = "K80";
    earlier.add("a", {1}, {0, 600}).attempt.crowding = 2;
    earlier.more_rows = {record::SpeedRow{"a", SlotId{0}, 1, 1, 1},
                         record::SpeedRow{"a", SlotId{1}, 1, 3, 3}};

    History history({earlier.costs().summary.record.string()});

    EXPECT_NEAR(history.samples_for({"a"}).at(0).work, 100, 1e-6);
    const auto is = [](std::string device, double slowdown) {
        return ::testing::FieldsAre(KindId{1}, std::move(device), 1, ::testing::DoubleEq(slowdown));
    };
    EXPECT_THAT(history.speeds_for({"b", "a"}), ElementsAre(is(MadeUpRun::a100, 1), is("K80", 3)));

    // A later leg that had only the K80, and another measure of the work, keeps the two in
    // proportion.
    record::RunState legs;
    legs.slots.add({.device = "K80"});
    legs.apply(record::SpeedRow{"a", SlotId{0}, 1, 6, 6});
    history.add_speeds_of(legs);
    EXPECT_THAT(history.speeds_for({"b", "a"}), ElementsAre(is("K80", 6), is(MadeUpRun::a100, 2)));
}

}  // namespace
}  // namespace berth::runtime::learning_test
