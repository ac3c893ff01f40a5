// What a resumed run keeps, and what it runs again.
#include <cmath>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/files.hpp"
#include "tests/support/virtual_run.hpp"

namespace berth::runtime {
namespace {

using namespace berth::testing;

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Amend comes_after(const std::string& name) {
    return [name](JobTemplate& job) { job.after = {name}; };
}

std::vector<JobSpec> pipeline(const std::vector<int>& seeds) {
    std::vector<JobSpec> jobs{job_named("plot", comes_after("compare")),
                              job_named("compare", comes_after("train")), job_named("other")};
    std::ranges::move(sweep_named("train", seeds), std::back_inserter(jobs));
    return jobs;
}

TEST(Resume, AJobKeepsItsIdWhereverItStandsInTheFile) {
    VirtualRun run;
    run.spec.jobs = {job_named("old"), job_named("gone")};
    run.program = [](const FakeTask& task) {
        return Behaviour{.exit_code = task.attempt == 0 && task.job == "old" ? 1 : 0};
    };
    std::ignore = run.run_leg();
    run.spec.jobs = {job_named("new"), job_named("old")};
    run.spec.resume.retries_failed = true;

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    std::vector<std::string> names;
    for (const record::RunState state = run.state(); const auto& job : state.jobs) {
        names.push_back(job.row.name);
    }
    EXPECT_THAT(names, ElementsAre("old", "gone", "new"));
}

TEST(Resume, WhatComesAfterANewSeedRunsAgainAndSoDoesWhatComesAfterThat) {
    VirtualRun run;
    run.spec.jobs = pipeline({1, 2});
    std::ignore = run.run_leg();
    write_file(run.folder.job_dir("compare") / "result", "1 2");
    run.spec.jobs = pipeline({1, 3, 2});

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.starts(), ElementsAre("train-seed=3", "compare", "plot"));
    EXPECT_FALSE(exists(run.folder.job_dir("compare") / "result"));
    EXPECT_TRUE(exists(run.folder.job_dir(".superseded/compare/attempt-0/result")));

    std::ignore = run.run_leg();
    EXPECT_THAT(run.starts(), IsEmpty());
    EXPECT_EQ(run.notices, "");
}

TEST(Resume, ASummaryIsNoLongerASuccessIfANewSeedFails) {
    VirtualRun run;
    run.spec.jobs = pipeline({1});
    std::ignore = run.run_leg();
    run.spec.jobs = pipeline({1, 2});
    run.program = [](const FakeTask& /*task*/) { return Behaviour{.exit_code = 1}; };

    EXPECT_EQ(run.run_leg().outcome, Outcome::failed);
    EXPECT_EQ(run.outcomes().at("compare"), JobState::skipped);
}

TEST(Resume, ASummaryOfSeedsThatWereTakenOutIsNamedAsChanged) {
    VirtualRun run;
    run.spec.jobs = pipeline({1, 2});
    std::ignore = run.run_leg();
    run.spec.jobs = pipeline({2});

    std::ignore = run.run_leg();

    EXPECT_THAT(run.notices, HasSubstr("1 job that ended in an earlier leg: \"compare\""));
}

TEST(Resume, AJobThatWouldRunDifferentlyInAnyWayIsNamedAndRunsAgainOnlyIfAsked) {
    const std::vector<Amend> edits{
        [](JobTemplate& job) { job.command = Template{"program --more"}; },
        [](JobTemplate& job) { job.env["LR"] = {"0.1"}; },
        [](JobTemplate& job) { job.setup = {"module load cuda"}; },
        [](JobTemplate& job) { job.wrapper = Template{"apptainer exec a.sif"}; },
        [](JobTemplate& job) { job.cwd = {"elsewhere"}; },
        [](JobTemplate& job) { job.ranks = 2; },
    };
    for (const Amend& edit : edits) {
        VirtualRun run;
        run.spec.jobs = {job_named("a"), job_named("b", comes_after("a")), job_named("other")};
        std::ignore = run.run_leg();
        run.spec.jobs.front() = job_named("a", edit);

        std::ignore = run.run_leg();
        EXPECT_THAT(run.starts(), IsEmpty());
        EXPECT_THAT(run.notices,
                    HasSubstr("\"a\"; the old results stand, unless you add --rerun-changed"));

        run.spec.resume.reruns_changed = true;
        std::ignore = run.run_leg();
        EXPECT_THAT(run.starts(), ElementsAre("a", "b"));
    }
}

TEST(Resume, ANewTokenAPriorityOrAMovedFolderIsNoChange) {
    VirtualRun run;
    run.spec.jobs = {
        job_named("a", [](JobTemplate& job) { job.env["HF_TOKEN"] = {"first-secret-value"}; })};
    std::ignore = run.run_leg();
    run.spec.jobs = {job_named("a", [](JobTemplate& job) {
        job.env["HF_TOKEN"] = {"second-secret-value"};
        job.needs.request.priority = 5;
        job.base = "/moved";
    })};

    std::ignore = run.run_leg();

    EXPECT_EQ(run.notices, "");
}

/// A job of 200 s on a node that draws 100 W, so that a watt-hour lasts 36 s.
class ResumedBudget : public ::testing::Test {
protected:
    ResumedBudget() {
        run.spec.jobs = {job_named("a")};
        run.spec.site_from_file.set("pue", {"1"});
        run.program = [](const FakeTask& /*task*/) { return Behaviour{.runs_for = 200}; };
    }

    static std::vector<Allowance> watt_hours(double amount) {
        return {{Currency::kwh, amount / 1000}};
    }

    Seconds length_of_leg(BudgetSpec budget) {
        run.spec.budget = std::move(budget);
        stop_reason = run.run_leg().stop.reason;
        return run.workers->elapsed();
    }

    VirtualRun run;
    record::StopReason stop_reason{};
};

TEST_F(ResumedBudget, APlainResumeKeepsItAndStartsNothing) {
    EXPECT_NEAR(length_of_leg({.from_options = watt_hours(1)}), 36, 2);

    EXPECT_NEAR(length_of_leg({}), 0, 1e-3);
    EXPECT_EQ(stop_reason, record::StopReason::budget);
    EXPECT_THAT(run.starts(), IsEmpty());
}

TEST_F(ResumedBudget, ALargerOneGivesOnlyTheDifference) {
    const Seconds first = length_of_leg({.from_options = watt_hours(1)});

    EXPECT_NEAR(first + length_of_leg({.from_options = watt_hours(3)}), 108, 2);
}

TEST_F(ResumedBudget, AnOptionGoesOnBeatingTheFileUntilThatIsEdited) {
    length_of_leg({.from_file = watt_hours(100), .from_options = watt_hours(1)});

    EXPECT_NEAR(length_of_leg({.from_file = watt_hours(100)}), 0, 1e-3);
    EXPECT_THAT(run.notices, HasSubstr("keeps its budget of 0.00100 kWh"));
    EXPECT_NEAR(length_of_leg({.from_file = watt_hours(2)}), 36, 3);
}

TEST_F(ResumedBudget, NoneLiftsItForThisLegAndTheNext) {
    length_of_leg({.from_options = watt_hours(1)});
    run.time_limit = 100;
    length_of_leg({.lifts_all = true});
    EXPECT_EQ(stop_reason, record::StopReason::time_limit);

    run.time_limit.reset();
    EXPECT_NEAR(length_of_leg({}), 200, 1e-3);
}

TEST_F(ResumedBudget, AFileThatStillHasOneGivesItAgainWithAllThatWasSpentMeanwhile) {
    length_of_leg({.from_file = watt_hours(1)});
    run.command_at(72, {Stop{record::StopReason::drain, "it was asked to drain"}});
    EXPECT_NEAR(length_of_leg({.from_file = watt_hours(1), .lifts_all = true}), 72, 0.2);

    EXPECT_NEAR(length_of_leg({.from_file = watt_hours(4)}), 36, 3);
}

TEST_F(ResumedBudget, OneThatIsFirstGivenLaterCountsTheEarlierLegs) {
    run.command_at(72, {Stop{record::StopReason::drain, "it was asked to drain"}});
    length_of_leg({});
    run.spec.make_controller = {};

    EXPECT_NEAR(length_of_leg({.from_options = watt_hours(3)}), 36, 2);
}

}  // namespace
}  // namespace berth::runtime
