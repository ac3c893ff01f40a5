#include "analysis/replay/replay.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/errors.hpp"
#include "tests/support/made_up_run.hpp"

namespace berth::analysis::replay_test {
namespace {

using berth::testing::MadeUpRun;
using ::testing::HasSubstr;

constexpr const char* v100 = "Tesla V100-SXM2-16GB";

Replayed replayed(const Replay& replay) {
    const SpeedModel model{replay.hardware().cluster, replay.hardware().scores};
    return replay.run({model, model}, replay.workload(std::nullopt).jobs);
}

double joules_of(const Replayed& result) {
    return result.cost.footprint().energy_kwh * joules_per_kwh / 1.58;
}

Replay::Options on(const std::vector<std::pair<std::string, double>>& devices,
                   std::uint64_t memory_bytes = 0) {
    Profile profile{.classes = {"mixed"}};
    for (const auto& [name, score] : devices) {
        profile.rows.push_back({.node = "other",
                                .slot = static_cast<int>(profile.rows.size()),
                                .scores = {score},
                                .device = name,
                                .memory_bytes = memory_bytes});
    }
    return {SimulatedHardware::from(profile)};
}

TEST(Replay, TheSameScheduleCostsWhatTheRunDid) {
    MadeUpRun run(2);
    run.add_waves("a", 3, 2, 100, 0.4);
    const RunCosts costs = run.costs();

    const Replayed result = replayed(Replay(costs));

    EXPECT_NEAR(result.makespan, 300, 1e-6);
    EXPECT_NEAR(joules_of(result), costs.total.device_joules(), 1e-3);
}

TEST(Replay, PackingLightJobsSavesIdlePowerAndNotTheirWork) {
    MadeUpRun run(1);
    run.add_waves("a", 4, 1, 100, 0.2);
    const RunCosts costs = run.costs();
    const Replay replay(costs);
    std::vector<SimulatedJob> jobs = replay.workload(std::nullopt).jobs;
    for (SimulatedJob& job : jobs) job.request.demand.fraction = 0.25;
    const SpeedModel model{replay.hardware().cluster, replay.hardware().scores};

    const Replayed result = replay.run({model, model}, jobs);

    EXPECT_NEAR(result.makespan, 100, 1e-6);
    EXPECT_NEAR(joules_of(result), 50 * 110 + 4 * 40 * 100, 1e-3);
}

TEST(Replay, WorkIsWithoutNeighboursAndAbandonedAttempts) {
    MadeUpRun run(1);
    run.add("a", {0}, {100, 300}).attempt.crowding = 2;
    run.jobs.back().row.share = 1;
    MadeUpRun::Job& parted = run.add("b", {0}, {0, 100});
    parted.row.state = JobState::cancelled;
    parted.attempt.end_reason = record::EndReason::parted;
    const RunCosts costs = run.costs();

    const Workload workload = Replay(costs).workload(std::nullopt);

    EXPECT_NEAR(workload.jobs.at(0).work, 100, 1e-6);
    EXPECT_TRUE(workload.jobs.at(0).request.demand.shares);
    EXPECT_EQ(workload.jobs.at(1).work, 0);
}

class ReplayOfUnlikeGpus : public ::testing::Test {
protected:
    /// The probe finds the V100 twice as slow, and the sweep takes three times as long there.
    ReplayOfUnlikeGpus() {
        run.slots[1].device = v100;
        run.scores = {1, 2};
        run.add_waves("a", 3, 1, 100, 1);
        run.add("a", {1}, {0, 300});
        run.more_rows = {record::SpeedRow{"a", SlotId{0}, 1, 1, 1},
                         record::SpeedRow{"a", SlotId{1}, 2, 3, 1.5}};
    }

    MadeUpRun run{2};
};

TEST_F(ReplayOfUnlikeGpus, ASweepKeepsItsLearntSpeeds) {
    const RunCosts costs = run.costs();
    const Replay replay(costs);

    for (const SimulatedJob& job : replay.workload(std::nullopt).jobs) {
        EXPECT_NEAR(job.work, 100, 1e-6);
        EXPECT_EQ(replay.hardware().scores[job.request.job_class].of[SlotId{0}], 1);
        EXPECT_EQ(replay.hardware().scores[job.request.job_class].of[SlotId{1}], 3);
    }
}

TEST_F(ReplayOfUnlikeGpus, TheSpeedsCarryOverToGpusOfTheSameName) {
    const RunCosts costs = run.costs();

    // The other cluster's scores are over its own median, which is a V100.
    EXPECT_NEAR(replayed(Replay(costs, on({{v100, 1}, {v100, 1}}))).makespan, 600, 1e-6);
}

TEST(Replay, OtherGpusDrawByTheirRatedPowerOrAreUnknown) {
    MadeUpRun run(1);
    run.add_waves("a", 2, 1, 100, 1);
    const RunCosts costs = run.costs();

    const Replayed rated = replayed(Replay(costs, on({{v100, 2}, {v100, 2}})));
    const Replayed unrated = replayed(Replay(costs, on({{"Mystery 9000", 1}})));

    // An A100 is rated at 400 W, and a V100 at 300 W, of which it draws 12% when idle.
    EXPECT_NEAR(rated.makespan, 200, 1e-6);
    EXPECT_NEAR(joules_of(rated), 2 * 36 * 210 + 2 * 150 * 200, 1e-3);
    EXPECT_TRUE(std::isnan(joules_of(unrated)));
}

TEST(Replay, AJobThatMayUseAnyGpuMayUseOtherModelsToo) {
    MadeUpRun run(1);
    run.add_waves("a", 2, 1, 100, 1);
    const RunCosts costs = run.costs();

    EXPECT_NEAR(replayed(Replay(costs, on({{MadeUpRun::a100, 1}, {v100, 1}}))).makespan, 100, 1e-6);
}

TEST(Replay, AJobThatDoesNotFitOtherHardwareIsNamed) {
    MadeUpRun run(2);
    run.add("wide", {0, 1}, {0, 100}).gpu_bytes = 30e9;
    const RunCosts costs = run.costs();

    for (const Replay::Options& options :
         {on({{v100, 1}}), on({{v100, 1}, {v100, 1}}, 16'000'000'000)}) {
        EXPECT_THAT(
            [&] { std::ignore = Replay(costs, options); },
            ::testing::ThrowsMessage<InputError>(HasSubstr("job \"wide-0\" needs 2 slots")));
    }
}

TEST(Replay, MergedMembersKeepTheirWorkAndThoseThatWaitForThem) {
    MadeUpRun run(2);
    run.add_waves("a", 6, 2, 10, 1);
    run.add("b", {0}, {60, 100}).after = {{0, 12}};
    const RunCosts costs = run.costs();
    const Replay replay(costs, {.members_per_job = 3});

    const Replayed result = replayed(replay);

    EXPECT_EQ(result.outcomes.size(), 5);
    EXPECT_NEAR(result.makespan, 100, 1e-6);
    EXPECT_NEAR(joules_of(result), costs.total.device_joules(), 1e-3);
}

}  // namespace
}  // namespace berth::analysis::replay_test
