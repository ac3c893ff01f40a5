// Studies on fake workers, in virtual time.
#include "runtime/engine/tuning/tuner.hpp"

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/errors.hpp"
#include "tests/support/virtual_study.hpp"

namespace berth::runtime::tuner_test {
namespace {

using namespace berth::testing;

using record::StopReason;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

constexpr TrialState running = TrialState::running;
constexpr TrialState paused = TrialState::paused;
constexpr TrialState finished = TrialState::finished;
constexpr TrialState stopped = TrialState::stopped;
constexpr TrialState failed = TrialState::failed;
constexpr TrialState silent = TrialState::silent;

TEST(Tuner, KeepsEverySlotBusyAndChargesEachTrialItsSlotSeconds) {
    VirtualStudy run({4});
    run.describe_trial([](JobTemplate& job) { job.ranks = 2; });
    run.study.rules.most_trials = 4;

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.states(), ElementsAre(finished, finished, finished, finished));
    EXPECT_NEAR(run.workers->elapsed(), 20, 0.02);
    EXPECT_NEAR(run.spent(), 80, 1e-3);
    EXPECT_EQ(run.history().row.ending, "trials");
    EXPECT_THAT(run.best_job(), HasSubstr("trial-0, with loss=0"));
}

TEST(Tuner, ASpentBudgetStopsTheRunningTrials) {
    VirtualStudy run;
    run.study.rules.budget = 20;
    run.program = [](const FakeTask& task) {
        return number_of(task) == 0 ? giving(1, 1) : endless;
    };

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.states(), ElementsAre(finished, stopped, stopped));
    EXPECT_EQ(run.history().row.ending, "budget");
    EXPECT_NEAR(run.spent(), 20 + one_tick, one_tick);
}

TEST(Tuner, ALargerBudgetTakesUpTheTrialsThatTheOldOneCutShort) {
    for (const bool checkpoints : {true, false}) {
        VirtualStudy run;
        run.let_trials_checkpoint(checkpoints);
        run.study.rules.most_trials = 2;
        run.study.rules.budget = 6;
        EXPECT_EQ(run.run_leg().outcome, Outcome::failed);
        EXPECT_THAT(run.states(), Each(checkpoints ? paused : stopped));

        run.study.rules.budget = 500;
        EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
        EXPECT_THAT(run.states(), ElementsAre(finished, finished));
        EXPECT_NEAR(run.spent(), 26, one_tick);
    }
}

TEST(Tuner, MeteredCostsAreTheReportsOwn) {
    using Figure = double (*)(const analysis::Charge&);
    const std::map<std::string, Figure> figures{
        {"joules", [](const analysis::Charge& job) { return job.device_joules(); }},
        {"usd", [](const analysis::Charge& job) { return job.footprint().electricity_usd; }},
        {"co2", [](const analysis::Charge& job) { return job.footprint().co2_kg; }},
        {"cloud_usd", [](const analysis::Charge& job) { return job.cloud.high_usd; }}};
    for (const auto& [unit, figure] : figures) {
        VirtualStudy run({1});
        run.use_gpus("Tesla V100-SXM2-16GB");
        run.study.row.cost_unit = unit;
        run.study.rules.most_trials = 1;
        run.program = [](const FakeTask& task) {
            Behaviour trial = number_of(task) == 0 ? giving(1, 10) : endless;
            trial.gpu_watts = 200;
            return trial;
        };
        std::ignore = run.run_leg();
        const double one_trial = run.spent();
        run.study.rules = {.budget = 3 * one_trial};

        std::ignore = run.run_leg();

        const analysis::RunCosts costs = run.costs();
        EXPECT_NEAR(one_trial / figure(costs.jobs[JobId{0}]), 1, 1e-6) << unit;
        EXPECT_NEAR(run.trial(1).cost / figure(costs.jobs[JobId{1}]), 1, 1e-6) << unit;
        EXPECT_EQ(run.history().row.ending, "budget") << unit;
        // The budget lasts 20 s more, and energy is known only some readings after it is drawn.
        EXPECT_NEAR(run.tasks_of("trial-1").at(0).end, 21.25, 1.25) << unit;
    }
}

TEST(Tuner, ATrialThatFinishesWhileItIsBeingHaltedCounts) {
    VirtualStudy run({1});
    run.study.rules.budget = 10;
    run.program = [](const FakeTask& /*task*/) {
        Behaviour trial = giving(7, 10.5);
        trial.stop_delay = 1;
        return trial;
    };

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.states(), ElementsAre(finished));
    EXPECT_EQ(run.trial(0).value, 7);
    EXPECT_EQ(run.history().row.ending, "budget");
}

TEST(Tuner, ATrialThatIsWantedAgainWhileItIsBeingHaltedStartsOnceItHasEnded) {
    // At 10 s only the leader's third of the budget is left, so the other trial is paused.
    VirtualStudy run;
    run.let_trials_checkpoint();
    run.study.rules.budget = 30;
    run.study.rules.most_trials = 2;
    run.program = [](const FakeTask& task) {
        if (number_of(task) == 0) {
            return Behaviour{.runs_for = hour,
                             .reports = {loss_at(1, 1), loss_at(11, std::nan(""))}};
        }
        return task.attempt == 0 ? Behaviour{.runs_for = hour, .stops_in = 3} : giving(5, 2);
    };

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.states(), ElementsAre(failed, finished));
    const std::vector<FakeTask> tasks = run.tasks_of("trial-1");
    ASSERT_EQ(tasks.size(), 2);
    EXPECT_NEAR(tasks[0].end, 13, 2 * one_tick);
    EXPECT_EQ(tasks[1].start, tasks[0].end);
}

/// Twelve epochs of a second, in which a trial keeps its rank. The fourth trial is the best.
Behaviour twelve_epochs(const FakeTask& task, int done) {
    Behaviour trial{.runs_for = 12.0 - done};
    const double level = (number_of(task) * 5 + 6) % 7;
    for (int epoch = done + 1; epoch <= 12; ++epoch) {
        trial.reports.push_back(loss_at(epoch - done, level + 1.0 / epoch, epoch));
    }
    return trial;
}

void train_for_twelve_epochs(VirtualStudy& run, EarlyStopping rule, bool checkpoints) {
    run.let_trials_checkpoint(checkpoints);
    run.study.rules.early_stopping = rule;
    run.study.rules.length = 12;
    run.program = [&run, checkpoints](const FakeTask& task) {
        double done = 0;
        for (const FakeTask& earlier : run.tasks_of(task.job)) {
            if (checkpoints && earlier.end != never) {
                done += std::floor(earlier.end - earlier.start + 1e-3);
            }
        }
        return twelve_epochs(task, static_cast<int>(done));
    };
}

TEST(Tuner, PoorTrialsEndEarlyAndThoseThatCheckpointAreTakenUpAgain) {
    for (const EarlyStopping rule : {EarlyStopping::gittins, EarlyStopping::asha}) {
        for (const bool checkpoints : {true, false}) {
            SCOPED_TRACE(::testing::Message() << name_of(rule) << " " << checkpoints);
            VirtualStudy run;
            train_for_twelve_epochs(run, rule, checkpoints);
            run.study.rules.most_trials = 7;

            EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);

            const TrialState halted = checkpoints ? paused : stopped;
            EXPECT_THAT(run.states(), AllOf(::testing::Contains(halted),
                                            Each(::testing::AnyOf(halted, finished))));
            EXPECT_EQ(run.trial(3).state, finished);
            EXPECT_DOUBLE_EQ(run.trial(3).value, 1.0 / 12);
            EXPECT_LT(run.spent(), 7 * 12);
            EXPECT_EQ(run.starts().size() > 7, checkpoints);
            EXPECT_EQ(run.costs().wasted_attempts, 0);
        }
    }
}

TEST(Tuner, ATrialThatRanOutOfMemoryIsNotRetriedAndAnyOtherFailureIs) {
    VirtualStudy run;
    run.study.rules.most_trials = 2;
    run.program = [](const FakeTask& task) {
        if (task.attempt > 0) return giving(1, 10);
        return Behaviour{.exit_code = 1,
                         .last_errors = number_of(task) == 0 ? "CUDA out of memory" : "bus error"};
    };

    std::ignore = run.run_leg();

    EXPECT_THAT(run.states(), ElementsAre(failed, finished));
    EXPECT_NEAR(run.trial(0).cost, 1, 1e-3);
}

TEST(Tuner, QuickSilentTrialsDoNotEndAStudyWhoseOthersAreSound) {
    VirtualStudy run;
    run.study.rules.most_trials = 4;
    run.program = [](const FakeTask& task) {
        return number_of(task) % 3 == 0 ? giving(1, 10) : Behaviour{};
    };

    std::ignore = run.run_leg();

    EXPECT_THAT(run.states(), ElementsAre(finished, silent, silent, finished));
}

TEST(Tuner, ATrialThatIsLostWithItsNodeRunsAgainAndItsLostTimeTeachesNothing) {
    VirtualStudy run({1, 1});
    run.study.rules.most_trials = 2;
    run.before_next_leg = [](FakeWorkers& workers) {
        workers.after(4, [&workers] { workers.lose({workers.tasks().at(1).slot}, "it died"); });
    };

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.states(), ElementsAre(finished, finished));
    EXPECT_NEAR(run.trial(1).lost_cost, 4, 0.01);
    EXPECT_NEAR(run.trial(1).cost, 14, 0.01);
}

TEST(Tuner, ATrialThatIsCancelledWhileItIsQueuedIsPassedOver) {
    VirtualStudy run({1, 1});
    run.study.rules.most_trials = 3;
    run.before_next_leg = [](FakeWorkers& workers) {
        workers.after(4, [&workers] { workers.lose({workers.tasks().at(1).slot}, "it died"); });
    };
    run.request_at(6, {Cancel{{JobId{1}}}});

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.states(), ElementsAre(finished, TrialState::cancelled, finished));
    EXPECT_THAT(run.starts(), ElementsAre("trial-0", "trial-1", "trial-2"));
}

TEST(Tuner, ACancelledStudyHaltsItsTrialsWhetherTheyRunOrWaitAndAResumeTakesThemUp) {
    VirtualStudy run({1, 1});
    run.study.rules.most_trials = 2;
    run.before_next_leg = [](FakeWorkers& workers) {
        workers.after(4, [&workers] { workers.lose({workers.tasks().at(1).slot}, "it died"); });
    };
    run.request_at(6, {AllCancelled{}, Cancel{{JobId{0}, JobId{1}}}});

    EXPECT_EQ(run.run_leg().outcome, Outcome::failed);
    EXPECT_EQ(run.history().row.ending, "cancelled");
    EXPECT_THAT(run.states(), ElementsAre(stopped, stopped));

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.states(), ElementsAre(finished, finished));
}

TEST(Tuner, ASignalLeavesTheRunningTrialForTheNextLegAndKeepsOneThatEndsWithIt) {
    VirtualStudy run;
    run.study.rules.most_trials = 3;
    run.program = [](const FakeTask& task) { return giving(1, number_of(task) == 0 ? 10 : 30); };
    run.before_next_leg = [](FakeWorkers& workers) {
        // The first trial starts after one search.
        workers.after(5, [&workers] {
            workers.send_after(workers.tasks().front().start + 10 - workers.now(), Signalled{});
        });
    };

    const LegResult result = run.run_leg();
    EXPECT_EQ(result.outcome, Outcome::stopped_early);
    EXPECT_EQ(result.stop.reason, StopReason::signal);
    EXPECT_THAT(run.states(), ElementsAre(finished, running));

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.starts(), ElementsAre("trial-1", "trial-2"));
    EXPECT_NEAR(run.trial(1).lost_cost, 10, 0.01);
}

TEST(Tuner, AStudyThatMeetsTheTimeLimitGoesOnInTheNextLeg) {
    VirtualStudy run({1});
    run.describe_trial([](JobTemplate& job) { job.needs.request.grace = 2; });
    run.study.rules.most_trials = 3;
    run.time_limit = 30;

    const LegResult result = run.run_leg();
    EXPECT_EQ(result.outcome, Outcome::stopped_early);
    EXPECT_EQ(result.stop.reason, StopReason::time_limit);
    EXPECT_NEAR(run.workers->elapsed(), 25, 0.01);
    EXPECT_EQ(run.history().row.ending, "");

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.starts(), ElementsAre("trial-2"));
}

TEST(Tuner, ADryRunOfAResumedStudyNamesWhatWouldRunAndWritesNothing) {
    VirtualStudy run;
    run.study.rules.budget = 15;
    run.study.most_at_once = 1;
    std::ignore = run.run_leg();
    run.study.rules.budget = 500;
    run.study.most_at_once.reset();

    EXPECT_THAT(run.dry_run(), ElementsAre("trial-2"));
    EXPECT_THAT(run.notices, HasSubstr("trial-1 would be taken up again"));
    EXPECT_THAT(run.states(), ElementsAre(finished, stopped));
}

TEST(Tuner, AStudyWhoseCommandOrSettingsWereEditedIsNotResumed) {
    const std::vector<Amend> edits{
        [](JobTemplate& job) { job.command = Template{"program --more"}; },
        [](JobTemplate& job) { job.env["EPOCHS"] = {"3"}; },
        [](JobTemplate& job) { job.ranks = 2; }};
    VirtualStudy run;
    run.study.rules.most_trials = 1;
    std::ignore = run.run_leg();
    const std::string best = run.best_job();

    for (const Amend& edit : edits) {
        run.describe_trial(edit);
        EXPECT_THAT([&] { std::ignore = run.run_leg(); },
                    ThrowsMessage<InputError>(HasSubstr("--warm-start")));
    }
    EXPECT_EQ(run.best_job(), best);
    EXPECT_EQ(run.state().legs.size(), 1);
}

TEST(Tuner, ACommandThatGaveNoResultMayBeMendedOnce) {
    VirtualStudy run;
    run.study.rules.most_trials = 2;
    const FakeWorkers::Program sound = std::exchange(
        run.program, [](const FakeTask& /*task*/) { return Behaviour{.exit_code = 127}; });
    EXPECT_EQ(run.run_leg().outcome, Outcome::failed);

    run.describe_trial([](JobTemplate& job) { job.command = Template{"mended"}; });
    run.program = sound;
    run.study.retries_failed = true;
    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.best_job(), HasSubstr("mended"));

    run.describe_trial({});
    EXPECT_THROW(std::ignore = run.run_leg(), InputError);
}

TEST(Tuner, AWiderSpaceLeavesTheBestTrialItsValueToTheDigit) {
    VirtualStudy run;
    run.study.space = {{{.name = "x", .low = 0.999, .high = 0.9999}}};
    run.study.rules.most_trials = 1;
    std::ignore = run.run_leg();
    const std::string best = run.best_job();

    run.study.space = {{{.name = "x"}}};
    std::ignore = run.run_leg();

    EXPECT_EQ(run.best_job(), best);
}

TEST(Tuner, TheBestJobOfARecordWithoutFingerprintsKeepsTheSettingsThatItRanWith) {
    VirtualStudy earlier;
    earlier.study.rules.most_trials = 1;
    std::ignore = earlier.run_leg();
    for (record::Row& row : earlier.rows) {
        if (auto* job = std::get_if<record::JobRow>(&row)) job->fingerprint.clear();
    }
    VirtualStudy run;
    run.copy_until_killed(earlier, earlier.rows.size());
    copy_file(earlier.folder.best_job(), run.folder.best_job());
    copy_symlink(earlier.folder.best_folder(), run.folder.best_folder());
    run.study.rules.most_trials = 2;
    run.study.job_file_for = [](const JobSpec& /*trial*/) { return "with other settings"; };

    std::ignore = run.run_leg();

    EXPECT_EQ(run.best_job(), earlier.best_job());
}

/// The first trial is paused, taken up again and finishes. The last report of each trial is so near
/// the one before that the record's curve leaves it out.
void plan_study_to_kill(VirtualStudy& run) {
    run.let_trials_checkpoint();
    run.study.rules.most_trials = 2;
    run.study.rules.early_stopping = EarlyStopping::asha;
    run.study.rules.length = 1000;
    run.program = [](const FakeTask& task) {
        const double level = number_of(task);
        return Behaviour{.runs_for = 0.3,
                         .reports = {loss_at(0.1, level + 0.5, 20), loss_at(0.2, level + 0.25, 999),
                                     loss_at(0.3, level, 1000)}};
    };
}

/// A study is resumed in the same way with such a row as without it.
bool is_a_measurement(const record::Row& row) {
    return std::holds_alternative<record::StepRow>(row) ||
           std::holds_alternative<record::MetricRow>(row) ||
           std::holds_alternative<record::MetricNameRow>(row) ||
           std::holds_alternative<record::EnergyRow>(row) ||
           std::holds_alternative<record::ScoreRow>(row);
}

TEST(Tuner, AStudyThatIsKilledAfterAnyRowLosesNoResultAndRepeatsNoFinishedTrial) {
    VirtualStudy whole({1});
    plan_study_to_kill(whole);
    std::ignore = whole.run_leg();
    ASSERT_THAT(whole.starts(), ElementsAre("trial-0", "trial-1", "trial-0"));

    std::vector<std::string> succeeded;
    for (std::size_t kept = 1; kept <= whole.rows.size(); ++kept) {
        SCOPED_TRACE(::testing::Message() << "killed after row " << kept);
        const record::Row& last = whole.rows[kept - 1];
        if (const auto* attempt = std::get_if<record::AttemptRow>(&last);
            attempt != nullptr && attempt->state == JobState::succeeded) {
            succeeded.push_back("trial-" + std::to_string(index_of(attempt->job)));
        }
        // The journal keeps a job and its parameters together.
        const bool is_within_a_job = kept < whole.rows.size() &&
                                     std::holds_alternative<record::ParameterRow>(whole.rows[kept]);
        if (is_a_measurement(last) || is_within_a_job) continue;
        VirtualStudy run({1});
        plan_study_to_kill(run);
        run.copy_until_killed(whole, kept);

        ASSERT_EQ(run.run_leg().outcome, Outcome::succeeded);

        for (const std::string& name : succeeded) ASSERT_THAT(run.tasks_of(name), IsEmpty());
        std::size_t tried = 0;
        for (const auto study = run.history(); const auto& [job, trial] : study.trials) {
            ++tried;
            ASSERT_THAT(trial.row.state, ::testing::AnyOf(finished, paused));
            if (trial.row.state != finished) continue;
            ASSERT_EQ(trial.row.value, static_cast<double>(index_of(job)));
        }
        ASSERT_EQ(tried, 2);
    }
}

}  // namespace
}  // namespace berth::runtime::tuner_test
