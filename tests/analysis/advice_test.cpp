#include "analysis/advice/advice.hpp"

#include <fstream>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/made_up_run.hpp"

namespace berth::analysis::advice_test {
namespace {

using berth::testing::MadeUpRun;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::vector<Advice> advice_on(MadeUpRun& run, const Site& site = {}) {
    const RunCosts costs = run.costs(site);
    return advise({&costs, 1});
}

std::vector<std::string_view> kinds_on(MadeUpRun& run, const Site& site = {}) {
    std::vector<std::string_view> kinds;
    for (const Advice& advice : advice_on(run, site)) kinds.push_back(advice.kind);
    return kinds;
}

/// The energy of so many GPUs that idle for that long, with the default PUE.
double idle_kwh(double gpus, Seconds seconds) {
    return 1.58 * gpus * MadeUpRun::idle_watts * seconds / joules_per_kwh;
}

TEST(Advice, AWellRunRunGetsNone) {
    MadeUpRun run(4);
    run.add_waves("train", 5, 4, 600, 0.95);

    EXPECT_THAT(kinds_on(run), IsEmpty());
}

TEST(Advice, LightJobsShouldShareAndSaveOnlyIdlePower) {
    MadeUpRun run(4);
    run.add_waves("small", 10, 4, 600, 0.1);

    const Advice advice = advice_on(run).at(0);

    EXPECT_EQ(advice.kind, "share");
    EXPECT_THAT(advice.lines, ElementsAre("share = true"));
    EXPECT_THAT(advice.text(),
                HasSubstr("the 40 jobs of \"small\" share GPUs, which they kept 10%"));
    EXPECT_GT(advice.saving.seconds, 3600);
    EXPECT_NEAR(advice.saving.energy_kwh, idle_kwh(4, advice.saving.seconds), 1e-6);
}

TEST(Advice, LightGangsGetAFractionThatTheirMemoryAllows) {
    MadeUpRun run(2);
    for (const Time start : {0, 100, 200, 300, 400, 500}) {
        run.add("gang", {0, 1}, {start, start + 100}, 0.1).gpu_bytes = 11e9;
    }

    const Advice advice = advice_on(run).at(0);

    EXPECT_THAT(advice.lines, ElementsAre("gpus_per_rank = 0.33", "memory = \"12100MB\""));
    EXPECT_NEAR(advice.saving.seconds, 400, 1e-6);
}

TEST(Advice, HundredsOfUnlikeLightJobsGetOneFractionForAll) {
    MadeUpRun run(1);
    for (int i = 0; i < 200; ++i) {
        run.add(fmt::format("j{}", i), {0}, {10.0 * i, 10.0 * i + 10}, 0.24);
    }

    EXPECT_THAT(advice_on(run).at(0).text(),
                HasSubstr("In [defaults], set: `gpus_per_rank = 0.25`"));
}

TEST(Advice, SharingIsNotForJobsThatCannotOrAlreadyMay) {
    const auto too_large = [](MadeUpRun::Job& job) { job.gpu_bytes = 25e9; };
    const auto sharing = [](MadeUpRun::Job& job) { job.row.share = 1; };
    const auto limited = [](MadeUpRun::Job& job) { job.row.max_parallel = 2; };
    for (const auto change : {+too_large, +sharing, +limited}) {
        MadeUpRun run(2);
        run.add_waves("small", 10, 2, 600, 0.1);
        std::ranges::for_each(run.jobs, change);

        EXPECT_THAT(kinds_on(run), IsEmpty());
    }
}

TEST(Advice, SharingIsNotForExclusiveGpus) {
    MadeUpRun run(1);
    run.slots[0].exclusive = 1;
    run.add_waves("small", 10, 1, 600, 0.1);

    EXPECT_THAT(kinds_on(run), IsEmpty());
}

TEST(Advice, SharingIsNotForJobsThatFillTheirGpusCores) {
    MadeUpRun run(1);
    run.add_waves("loading", 10, 1, 600, 0.1);
    run.more_rows = {record::CpuUseRow{{}, MadeUpRun::start, MadeUpRun::start + 6000, 8 * 6000}};

    EXPECT_THAT(kinds_on(run), IsEmpty());
}

TEST(Advice, GpusAndNodesThatStoodIdleAreNotNeeded) {
    for (const std::size_t nodes : {1U, 4U}) {
        MadeUpRun run(8, nodes);
        run.add_waves("train", 1, 2, 1000, 1);

        const Advice advice = advice_on(run).at(0);

        EXPECT_EQ(advice.kind, "fewer_slots");
        EXPECT_THAT(advice.lines,
                    ElementsAre(nodes == 1 ? "#SBATCH --gres=gpu:2" : "#SBATCH --nodes=1"));
        EXPECT_NEAR(advice.saving.energy_kwh, idle_kwh(6, 1010), 1e-6);
        EXPECT_NEAR(advice.saving.seconds, 0, 1e-6);
    }
}

TEST(Advice, GpusThatAGangNeedsAreKept) {
    MadeUpRun run(4);
    run.add("wide", {0, 1, 2, 3}, {0, 100});
    run.add("narrow", {0}, {100, 1000}).after = {{0, 1}};

    EXPECT_THAT(kinds_on(run), IsEmpty());
}

TEST(Advice, AStepThatTheGpusWaitForShouldRunElsewhere) {
    MadeUpRun run(4);
    run.add("prepare", {0}, {0, 1000}, 0).gpu_bytes = 0;
    run.add("train", {0, 1, 2, 3}, {1000, 1500}).after = {{0, 1}};

    const Advice advice = advice_on(run).at(0);

    EXPECT_EQ(advice.kind, "cpu_step");
    EXPECT_THAT(advice.finding, HasSubstr("run it before the rest"));
    EXPECT_NEAR(advice.saving.seconds, 1000, 0.01);
    EXPECT_LT(advice.saving.energy_kwh, idle_kwh(4, 1000));
    EXPECT_GT(advice.saving.energy_kwh, 0.95 * idle_kwh(4, 1000));
}

TEST(Advice, AJobThatUsesNoGpuShouldNotHoldOne) {
    MadeUpRun run(1);
    run.add("plot", {0}, {0, 1000}, 0).gpu_bytes = 0;
    run.add("train", {0}, {1000, 2000});

    const Advice advice = advice_on(run).at(0);

    EXPECT_THAT(advice.lines, ElementsAre("device = \"cpu\""));
    EXPECT_NEAR(advice.saving.seconds, 1000, 1e-6);
}

TEST(Advice, ASlowSlotThatHoldsTheRunUpShouldGo) {
    for (const std::size_t nodes : {1U, 3U}) {
        MadeUpRun run(3, nodes);
        run.leg.placement = "packed";
        run.scores = {1, 1, 4};
        run.add_waves("train", 2, 2, 100, 1);
        run.add("train", {2}, {0, 400});
        std::swap(run.jobs[2], run.jobs[4]);

        const Advice advice = advice_on(run).at(0);

        EXPECT_THAT(kinds_on(run), ElementsAre("slow_slot"));
        EXPECT_THAT(advice.lines, ElementsAre(nodes == 1 ? "export CUDA_VISIBLE_DEVICES=GPU-0,GPU-1"
                                                         : "#SBATCH --nodes=2 --exclude=n2"));
        EXPECT_NEAR(advice.saving.seconds, 100, 1e-6);
    }
}

TEST(Advice, ASlowSlotThatShortensTheRunStays) {
    MadeUpRun run(2);
    run.scores = {1, 2};
    run.add_waves("train", 8, 1, 100, 1);
    for (const Time start : {0, 200, 400, 600}) run.add("train", {1}, {start, start + 200});

    EXPECT_THAT(kinds_on(run), IsEmpty());
}

TEST(Advice, ACleanerHourNeedsASeriesThatHasOne) {
    MadeUpRun run(1);
    run.add("train", {0}, {0, 1000});
    const auto site_with = [&](int cleanest) {
        const std::filesystem::path path = run.scratch.path() / fmt::format("{}.csv", cleanest);
        std::ofstream file(path);
        file << "time,g_per_kwh\n";
        for (int hour = 0; hour < 12; ++hour) {
            file << fmt::format("2023-11-14T{:02}:00:00Z,{}\n", hour, hour == 5 ? cleanest : 400);
        }
        file.close();
        Site site;
        site.set("carbon", {path.string()});
        return site;
    };
    const Site clean = site_with(100);
    const RunCosts costs = run.costs(clean);

    const Advice advice = advise({&costs, 1}).at(0);

    EXPECT_EQ(advice.kind, "cleaner_hour");
    EXPECT_NEAR(advice.saving.co2_kg, 0.75 * costs.total.footprint().co2_kg, 1e-6);
    EXPECT_EQ(advice.saving.energy_kwh, 0);
    EXPECT_THAT(kinds_on(run, site_with(390)), IsEmpty());
}

TEST(Advice, ATimeLimitFarBeyondTheRunShouldBeShorter) {
    MadeUpRun run(1);
    run.add("train", {0}, {0, 3590});
    run.leg.time_limit = MadeUpRun::start + seconds_per_day;
    EXPECT_THAT(advice_on(run).at(0).lines, ElementsAre("#SBATCH --time=1:20:00"));

    run.leg.time_limit = MadeUpRun::start + 2 * seconds_per_hour;
    EXPECT_THAT(kinds_on(run), IsEmpty());
}

TEST(Advice, ARunThatIsUnfinishedFailedOrUnlikeItsReplayGetsNone) {
    const auto running = [](MadeUpRun& run) { run.leg.state = record::LegState::running; };
    const auto failed = [](MadeUpRun& run) { run.jobs[0].row.state = JobState::failed; };
    const auto late = [](MadeUpRun& run) { run.add("submitted", {0}, {5000, 5010}); };
    for (const auto change : {+running, +failed, +late}) {
        MadeUpRun run(8);
        run.add("train", {0}, {0, 1000});
        ASSERT_THAT(kinds_on(run), ElementsAre("fewer_slots"));
        change(run);

        EXPECT_THAT(kinds_on(run), IsEmpty());
    }
}

TEST(Advice, SeveralRunsGiveTheirThreeLargestSavingsByName) {
    std::vector<RunCosts> runs;
    for (const std::size_t gpus : {3U, 8U, 2U, 5U}) {
        MadeUpRun run(gpus);
        run.add("train", {0}, {0, 990});
        runs.push_back(run.costs());
    }

    const std::vector<Advice> advice = advise(runs);

    ASSERT_EQ(advice.size(), 3);
    EXPECT_THAT(advice[0].text(), ::testing::StartsWith(runs[1].summary.path().string()));
    EXPECT_NEAR(advice[1].saving.energy_kwh, idle_kwh(4, 1000), 1e-6);
    EXPECT_NEAR(advice[2].saving.energy_kwh, idle_kwh(2, 1000), 1e-6);
}

TEST(Advice, ALongQueueIsAdvisedOnToo) {
    MadeUpRun run(4);
    run.add_waves("small", 1500, 4, 10, 0.2);

    const Advice advice = advice_on(run).at(0);

    EXPECT_THAT(advice.finding, HasSubstr("the 6000 jobs"));
    EXPECT_NEAR(advice.saving.seconds, 0.8 * 15'000, 0.1 * 15'000);
}

}  // namespace
}  // namespace berth::analysis::advice_test
