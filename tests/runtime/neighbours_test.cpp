// Runs and studies whose jobs share slots, on fake workers.
#include <gmock/gmock.h>

#include "tests/support/virtual_study.hpp"

namespace berth::runtime::neighbours_test {
namespace {

using namespace berth::testing;

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

void take_half(JobTemplate& job) {
    job.needs.request.demand.fraction = 0.5;
}

Behaviour running_out_of_memory() {
    return {.runs_for = 2,
            .exit_code = 1,
            .last_errors = "CUDA out of memory",
            .runs_out_of_memory = true,
            .reports = {loss_at(1, -100)}};
}

TEST(Neighbours, AStudyFillsItsSlotAndDividesItsSecondsAmongTheTrialsOnIt) {
    VirtualStudy run({1});
    run.describe_trial(take_half);
    run.study.rules.most_trials = 4;

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_NEAR(run.workers->elapsed(), 20, 0.1);
    EXPECT_NEAR(run.spent(), 20, 0.1);
    EXPECT_NEAR(run.trial(0).cost, 5, 0.1);
}

TEST(Neighbours, ATrialThatIsCrowdedOutNeitherFailsNorKeepsItsValues) {
    VirtualStudy run({1});
    run.describe_trial(take_half);
    run.study.rules.most_trials = 2;
    run.program = [](const FakeTask& task) {
        const bool is_greedy = number_of(task) == 1 && task.attempt == 0;
        return is_greedy ? running_out_of_memory() : giving(number_of(task), 10);
    };

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.states(), Each(TrialState::finished));
    EXPECT_THAT(run.best_job(), HasSubstr("trial-0, with loss=0"));
}

TEST(Neighbours, BeingCrowdedOutUsesNoRetryInALaterLegEither) {
    VirtualRun run({1});
    run.spec.jobs = {job_named("greedy", take_half), job_named("modest", take_half)};
    run.program = [](const FakeTask& task) {
        const bool is_greedy = task.job == "greedy" && task.attempt == 0;
        return is_greedy ? running_out_of_memory() : Behaviour{.runs_for = 10};
    };
    run.command_at(5, {Stop{record::StopReason::signal, "a signal came"}});

    EXPECT_EQ(run.run_leg().outcome, Outcome::stopped_early);
    const record::AttemptRow attempt = run.all<AttemptFinished>().at(0).attempt;
    EXPECT_EQ(attempt.end_reason, record::EndReason::crowded_out);
    EXPECT_EQ(attempt.log_tail, "CUDA out of memory");

    run.spec.make_controller = {};
    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    const record::JobRow job = run.state().jobs[JobId{0}].row;
    EXPECT_THAT((std::array{job.failures, job.first_attempt}), ElementsAre(0, 1));
}

}  // namespace
}  // namespace berth::runtime::neighbours_test
