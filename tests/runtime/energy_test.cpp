// Holds, budgets and what each job is charged, on fake workers in virtual time.
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/virtual_run.hpp"

namespace berth::runtime::energy_test {
namespace {

using namespace berth::testing;

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Amend lasting(Seconds estimate, Seconds deadline = never) {
    return [=](JobTemplate& job) {
        job.needs.request.estimate = estimate;
        job.needs.request.deadline = deadline;
    };
}

double gpu_joules(const Account& account) {
    return analysis::Charge{.energy = {.gpu = account.gpu}}.device_joules();
}

TEST(Holds, AJobWithADeadlineWaitsForTheCleanGridWhileOtherWorkKeepsTheSlots) {
    VirtualRun run;
    run.use_grid(10, {900, 900, 900, 1, 900, 900, 900, 900, 900, 900});
    run.spec.jobs = {job_named("anchor", lasting(80)), job_named("flexible", lasting(10, 60))};

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_EQ(run.tasks_of("anchor").at(0).start, 0);
    EXPECT_NEAR(run.tasks_of("flexible").at(0).start, 30, 1e-3);
    EXPECT_THAT(run.all<JobPostponed>().at(0).job.note, HasSubstr("held for a cleaner grid until"));
}

TEST(Holds, NoJobWaitsWhereTheIdleSlotsWouldEmitMore) {
    VirtualRun run;
    std::vector<int> grid(30, 900);
    grid[20] = 1;
    run.use_grid(5, grid);
    run.spec.jobs = {job_named("flexible", lasting(2, 140))};

    std::ignore = run.run_leg();

    EXPECT_EQ(run.tasks_of("flexible").at(0).start, 0);
    EXPECT_THAT(run.notices, HasSubstr("no job is held"));
}

TEST(Budgets, EachCurrencyStopsTheRunWithinAReadingOfBeingSpent) {
    // The node and its GPU draw 360 W, which is a watt-hour in 10 s. The GPU's rent is $2.48 an
    // hour.
    for (const Allowance budget :
         {Allowance{Currency::kwh, 2e-3}, Allowance{Currency::electricity_usd, 2e-3 * 0.25},
          Allowance{Currency::co2_kg, 2e-3 * 0.4},
          Allowance{Currency::cloud_usd, 2.48 * 20 / hour}}) {
        SCOPED_TRACE(name_of(budget.currency));
        VirtualRun run({1});
        run.use_gpus("Tesla V100-SXM2-16GB");
        run.spec.site_from_file.set("pue", {"1"});
        run.spec.site_from_file.set("carbon", {"400"});
        run.spec.site_from_file.set("electricity_usd_per_kwh", {"0.25"});
        run.spec.budget.from_options = {budget};
        run.spec.jobs = {job_named("long"), job_named("next")};
        run.program = [](const FakeTask& /*task*/) {
            return Behaviour{.runs_for = hour, .gpu_watts = 210};
        };

        EXPECT_EQ(run.run_leg().stop.reason, record::StopReason::budget);
        EXPECT_GE(run.workers->elapsed(), 20 - 1e-3);
        EXPECT_LE(run.workers->elapsed(), 21.1);
        EXPECT_THAT(run.starts(), ElementsAre("long"));
    }
}

TEST(Charges, AJobPaysForWhatItsOwnGpuDrewBetweenItsStartAndItsEnd) {
    VirtualRun run({3});
    run.use_gpus("Tesla V100-SXM2-16GB");
    run.spec.jobs = {job_named("hot"), job_named("warm")};
    run.program = [](const FakeTask& task) {
        return task.job == "hot" ? Behaviour{.runs_for = 3.25, .gpu_watts = 350}
                                 : Behaviour{.runs_for = 1.5, .gpu_watts = 50};
    };

    std::ignore = run.run_leg();

    const analysis::RunCosts costs = run.costs();
    EXPECT_NEAR(gpu_joules(costs.jobs[JobId{0}].energy), 400 * 3.25, 1e-3);
    EXPECT_NEAR(gpu_joules(costs.jobs[JobId{1}].energy), 100 * 1.5, 1e-3);
    EXPECT_NEAR(gpu_joules(costs.idle.energy), 50 * (1.75 + 3.25), 1e-3);
    EXPECT_NEAR(costs.jobs[JobId{0}].cloud.high_usd, 2.48 * 3.25 / hour, 1e-9);
}

TEST(Charges, EachRankOfAGangPaysForItsOwnGpu) {
    VirtualRun run;
    run.use_gpus("Fake");
    run.spec.jobs = {job_named("gang", [](JobTemplate& job) { job.ranks = 2; })};
    run.program = [](const FakeTask& task) {
        return Behaviour{.runs_for = 2, .gpu_watts = task.rank == 0 ? 250.0 : 50.0};
    };

    std::ignore = run.run_leg();

    const analysis::RunCosts costs = run.costs();
    EXPECT_NEAR(gpu_joules(costs.energy.of_rank(JobId{0}, 0)), 600, 1e-3);
    EXPECT_NEAR(gpu_joules(costs.energy.of_rank(JobId{0}, 1)), 200, 1e-3);
    EXPECT_NEAR(gpu_joules(costs.jobs[JobId{0}].energy), 800, 1e-3);
}

TEST(Charges, AJobOnHalfOfABoardPaysForHalfOfItsEnergy) {
    VirtualRun run({1});
    run.use_gpus("NVIDIA A100 MIG 20gb");
    Gpu half = run.cluster.slots[SlotId{0}].gpu.value_or(Gpu{});
    half.uuid = "MIG-0";
    half.board_share = 0.5;
    run.cluster.slots[SlotId{0}].gpu = half;
    run.spec.jobs = {job_named("half")};
    run.before_next_leg = [](FakeWorkers& workers) { workers.idle_gpu_watts = 200; };

    std::ignore = run.run_leg();

    EXPECT_NEAR(gpu_joules(run.costs().jobs[JobId{0}].energy), 100, 1e-3);
}

TEST(Charges, AProcessorsPowerAboveIdleFollowsTheJobsCpuTime) {
    VirtualRun run;
    run.spec.jobs = {job_named("busy"), job_named("light")};
    run.program = [](const FakeTask& task) {
        return Behaviour{.runs_for = 4, .busy_threads = task.job == "busy" ? 0.75 : 0.25};
    };

    std::ignore = run.run_leg();

    const analysis::RunCosts costs = run.costs();
    EXPECT_NEAR(costs.jobs[JobId{0}].device_joules(), 300, 1e-3);
    EXPECT_NEAR(costs.jobs[JobId{1}].device_joules(), 100, 1e-3);
}

}  // namespace
}  // namespace berth::runtime::energy_test
