// How a study reads what unchanged scripts report: folds, NaN, ranks and sources.
#include <cmath>
#include <regex>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "runtime/engine/tuning/trial_values.hpp"
#include "tests/support/virtual_study.hpp"

namespace berth::runtime::trial_reading_test {
namespace {

using namespace berth::testing;

using record::MetricSource;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Lines = std::vector<ReportLine>;

const double no_value = std::nan("");

ReportLine at(double epoch, double loss) {
    return loss_at(0, loss, epoch).line;
}

ReportLine read_from(MetricSource source, std::optional<double> epoch, double loss) {
    return {.metrics = {{"loss", loss}}, .source = source, .epoch = epoch};
}

/// One line a second, and then the end.
Behaviour saying(const Lines& lines) {
    Behaviour trial{.runs_for = static_cast<double>(lines.size()) + 0.5};
    for (const ReportLine& line : lines) {
        trial.reports.push_back({static_cast<double>(trial.reports.size() + 1), line});
    }
    return trial;
}

record::TrialRow trial_of(const std::vector<Lines>& ranks, TrialResult result = {}) {
    VirtualStudy run({static_cast<int>(ranks.size())});
    run.describe_trial([&](JobTemplate& job) { job.ranks = ranks.size(); });
    run.study.rules.most_trials = 1;
    run.study.row.result = result;
    run.program = [&](const FakeTask& task) {
        return saying(ranks.at(static_cast<std::size_t>(task.rank)));
    };
    std::ignore = run.run_leg();
    return run.trial(0);
}

/// The first trial is a middling one, the second is worse throughout, and the third is better.
void expect_only_the_worst_is_stopped(const std::function<Lines(double level)>& script,
                                      std::optional<double> length = {}) {
    VirtualStudy run({1});
    run.study.rules = {.most_trials = 3, .early_stopping = EarlyStopping::asha, .length = length};
    run.program = [&](const FakeTask& task) {
        return saying(
            script(std::array{0.01, 0.02, 0.0}.at(static_cast<std::size_t>(number_of(task)))));
    };
    std::ignore = run.run_leg();
    EXPECT_THAT(run.states(),
                ElementsAre(TrialState::finished, TrialState::stopped, TrialState::finished));
}

/// Each fold is easier or harder than the one before by `step`.
Lines folds(double level, int epochs, double step, int first_epoch = 0) {
    Lines lines;
    for (int fold = 0; fold < 3; ++fold) {
        for (int epoch = 0; epoch < epochs; ++epoch) {
            lines.push_back(at(first_epoch + epoch, level + 1.0 / (epoch + 1) + step * fold));
        }
    }
    return lines;
}

TEST(Folds, AreComparedWithTheirLike) {
    for (const double step : {0.2, -0.2}) {
        for (const int first : {0, 1}) {
            const auto script = [=](double level) { return folds(level, 10, step, first); };
            expect_only_the_worst_is_stopped(script);
            expect_only_the_worst_is_stopped(script, 29 + first);
        }
    }
    EXPECT_EQ(trial_of({folds(0, 10, 0.2)}).progress, 29);
    EXPECT_EQ(trial_of({folds(0, 10, 0.2, 1)}).progress, 30);
}

TEST(Folds, OfDifferentLengthsAreStillComparedWithTheirLike) {
    // The best converges sooner, so that after as many epochs it is in a harder fold.
    expect_only_the_worst_is_stopped([](double level) {
        Lines lines = folds(level, level == 0 ? 4 : 10, 0.2);
        for (ReportLine& line : lines) line.metrics[1].value -= level == 0 ? 0.15 : 0;
        return lines;
    });
}

TEST(Folds, AreNotBegunByACheckpointOrByAMentionOfAnEarlierEpoch) {
    const Lines six{at(0, 9), at(1, 8), at(2, 7), at(3, 6), at(4, 5), at(5, 4)};
    const auto progress_after = [&](const Lines& more) {
        Lines lines = six;
        lines.insert(lines.end(), more.begin(), more.end());
        return trial_of({lines}).progress;
    };
    EXPECT_EQ(progress_after({at(3, 6), at(4, 5), at(5, 4), at(6, 3)}), 6);
    EXPECT_EQ(progress_after({at(3, 6)}), 5);
    EXPECT_EQ(progress_after({at(0, 9), at(6, 3), at(0, 9), at(7, 2)}), 7);
}

TEST(Folds, GoOnFromWhereverALegEndedAndACheckpointWasTaken) {
    const Lines all = folds(0, 10, 0.2);
    // A restart at the very end of the first fold cannot be told from one that has lost all.
    for (const std::size_t said : {1U, 10U, 11U, 12U, 16U, 20U}) {
        for (std::size_t lost = said == 10 ? 1 : 0; lost <= std::min<std::size_t>(said, 3);
             ++lost) {
            VirtualStudy run({1});
            run.let_trials_checkpoint();
            run.study.rules.most_trials = 1;
            const auto saved = static_cast<std::ptrdiff_t>(said - lost);
            run.program = [&](const FakeTask& task) {
                return saying({all.begin() + (task.attempt == 0 ? 0 : saved), all.end()});
            };
            run.before_next_leg = [&](FakeWorkers& workers) {
                workers.send_after(static_cast<double>(said) + 0.5, Signalled{});
            };
            ASSERT_EQ(run.run_leg().outcome, Outcome::stopped_early);

            ASSERT_EQ(run.run_leg().outcome, Outcome::succeeded);

            EXPECT_EQ(run.trial(0).progress, 29) << said << " said, " << lost << " lost";
        }
    }
}

TEST(Folds, OfAnEarlierLegAreComparedWithTheirLike) {
    VirtualStudy run({1});
    run.study.rules = {.most_trials = 1, .early_stopping = EarlyStopping::asha};
    run.program = [](const FakeTask& task) {
        return saying(folds(number_of(task) == 1 ? 0.02 : -0.01 * number_of(task), 10, -0.2));
    };
    std::ignore = run.run_leg();
    run.study.rules.most_trials = 3;

    std::ignore = run.run_leg();

    EXPECT_THAT(run.states(),
                ElementsAre(TrialState::finished, TrialState::stopped, TrialState::finished));
}

/// How far each trial got. One rung lies at the end of the first fold.
std::vector<double> progress_of_paused_trials(bool counts_on) {
    VirtualStudy run;
    run.let_trials_checkpoint();
    run.study.rules = {.most_trials = 12, .can_pause = true, .length = 29};
    run.program = [&](const FakeTask& task) {
        Lines all = folds(0.01 * ((number_of(task) * 5 + 6) % 12), 10, 0.2);
        for (std::size_t i = 0; counts_on && i < all.size(); ++i) {
            all[i].metrics[0].value = static_cast<double>(i);
        }
        double done = 0;
        for (const FakeTask& earlier : run.tasks_of(task.job)) {
            if (earlier.end != never) done += std::floor(earlier.end - earlier.start + 1e-3);
        }
        return saying({all.begin() + std::lround(done), all.end()});
    };
    std::ignore = run.run_leg();
    const auto study = run.history();
    std::vector<double> progress;
    progress.reserve(study.trials.size());
    for (const auto& [job, trial] : study.trials) progress.push_back(trial.row.progress);
    return progress;
}

TEST(Folds, OfTrialsThatPauseGoAsIfTheProgramHadCountedOn) {
    const std::vector<double> progress = progress_of_paused_trials(false);

    EXPECT_EQ(progress, progress_of_paused_trials(true));
    EXPECT_THAT(progress, ::testing::IsSupersetOf({1, 29}));
}

TEST(NoValue, IsNoDivergenceBeforeTheFirstValueOfAFold) {
    const auto state_of = [](const Lines& lines) { return trial_of({lines}).state; };
    EXPECT_EQ(state_of({at(0, no_value), at(1, unlimited), at(2, 3)}), TrialState::finished);
    EXPECT_EQ(state_of({at(0, no_value), at(1, 3), at(2, 3), at(0, no_value), at(1, 2)}),
              TrialState::finished);
    EXPECT_EQ(state_of({at(0, no_value), at(1, no_value)}), TrialState::failed);
    EXPECT_EQ(state_of({at(0, 3), at(1, no_value), at(2, 3)}), TrialState::failed);
}

TEST(NoValue, ForHalfOfATrialFailsItIfTheOthersHadOneEarly) {
    VirtualStudy run({1});
    run.study.rules = {.most_trials = 2, .early_stopping = EarlyStopping::gittins};
    run.program = [](const FakeTask& task) {
        Lines lines;
        for (int epoch = 1; epoch <= 20; ++epoch) {
            lines.push_back(at(epoch, number_of(task) == 0 ? 1 : no_value));
        }
        return saying(lines);
    };

    std::ignore = run.run_leg();

    EXPECT_THAT(run.states(), ElementsAre(TrialState::finished, TrialState::failed));
    EXPECT_NEAR(run.trial(1).cost, 11, 0.1);
}

TEST(BestResult, IsTheBestValueButForAStrayBeforeTraining) {
    const Lines overfits{at(0, 0.9), at(1, 0.2), at(2, 0.5), at(3, 0.8)};
    EXPECT_EQ(trial_of({overfits}).value, 0.8);
    EXPECT_EQ(trial_of({overfits}, TrialResult::best).value, 0.2);
    EXPECT_EQ(trial_of({{at(0, 0.9), at(1, 0.3), at(1, 0.4)}}, TrialResult::best).value, 0.3);
    EXPECT_EQ(trial_of({{at(0, 0), at(0, 0.9), at(1, 0.4)}}, TrialResult::best).value, 0.4);
    EXPECT_EQ(
        trial_of({{{.metrics = {{"loss", 0}}}, at(0, 0.9), at(1, 0.4)}}, TrialResult::best).value,
        0.4);
}

TEST(BestResult, OutlastsThinningAndALegAndCannotBeChangedOnAResume) {
    VirtualStudy run({1});
    run.let_trials_checkpoint();
    run.study.rules.most_trials = 1;
    run.study.row.result = TrialResult::best;
    run.program = [](const FakeTask& task) {
        return saying(task.attempt == 0 ? Lines{at(1000, 5), at(1001, 1), at(1002, 6), at(1003, 7)}
                                        : Lines{at(1002, 6), at(1003, 7)});
    };
    run.before_next_leg = [](FakeWorkers& workers) { workers.send_after(3.5, Signalled{}); };
    std::ignore = run.run_leg();

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_EQ(run.trial(0).value, 1);
    EXPECT_EQ(run.history().row.result, TrialResult::best);

    run.study.row.result = TrialResult::last;
    EXPECT_THROW(std::ignore = run.run_leg(), InputError);
}

TEST(Ranks, ThatDisagreeGiveTheirMeanAndThoseThatAreSilentNothing) {
    EXPECT_EQ(trial_of({{at(0, 9), at(1, 1)}, {at(0, 9), at(1, 4)}, {}}).value, 2.5);
    EXPECT_EQ(trial_of({{at(0, 9), at(1, 1)}, {at(0, 3)}}).value, 2);
    EXPECT_EQ(trial_of({{at(0, 0.1)}, {at(0, 0.1)}, {at(0, 0.1)}}).value, 0.1);
    EXPECT_EQ(trial_of({{at(0, 1)}, {read_from(MetricSource::output, 0, 3)}}).value, 1);
}

TEST(RanksProperty, TheBestMeanDoesNotDependOnHowTheirReportsInterleave) {
    const StudySpec study{.row = {.metric = "loss", .result = TrialResult::best}};
    for (std::uint64_t seed = 0; seed < 50; ++seed) {
        Random random(seed);
        std::vector<Lines> ranks(2 + random.below(3));
        double best = unlimited;
        for (int epoch = 0; epoch < 100; ++epoch) {
            double sum = 0;
            for (Lines& lines : ranks) {
                sum += lines.emplace_back(at(epoch, random.fraction())).metrics[1].value;
            }
            best = std::min(best, sum / static_cast<double>(ranks.size()));
        }
        ReportingHabits habits;
        TrialReader reader(study, habits, {}, false);
        std::vector<std::size_t> sent(ranks.size());
        while (std::ranges::min(sent) < 100) {
            const std::size_t rank = random.below(ranks.size());
            const std::size_t count = std::min<std::size_t>(random.below(40), 100 - sent[rank]);
            std::ignore = reader.read(static_cast<std::int32_t>(rank),
                                      std::span(ranks[rank]).subspan(sent[rank], count));
            sent[rank] += count;
        }

        EXPECT_NEAR(reader.finish().readings.back().loss, best, 1e-12) << seed;
    }
}

TEST(Epochs, WithManyValuesAreComparedAtTheirEnds) {
    expect_only_the_worst_is_stopped([](double level) {
        Lines lines;
        for (int epoch = 1; epoch <= 10; ++epoch) {
            for (int part = 0; part < 4; ++part) {
                lines.push_back(at(epoch, level + 1.0 / (4 * epoch + part)));
            }
        }
        return lines;
    });
}

TEST(Epochs, AValueBeforeTrainingStopsNoTrial) {
    for (const ReportLine& stray : {at(1, 9), ReportLine{.metrics = {{"loss", 9}}},
                                    ReportLine{.step = 1, .metrics = {{"loss", 9}}}}) {
        expect_only_the_worst_is_stopped([&](double level) {
            Lines lines{stray};
            for (int epoch = 1; epoch <= 10; ++epoch) {
                lines.push_back(at(epoch, level + 1.0 / epoch));
            }
            return lines;
        });
    }
}

TEST(Sources, OnlyThatOfTheMetricMovesItsProgress) {
    const ReportLine bar{
        .step = 7, .metrics = {{"epoch", 40}}, .source = MetricSource::bar, .epoch = 40};
    EXPECT_EQ(trial_of({{read_from(MetricSource::csv, 0.5, 2), bar,
                         read_from(MetricSource::csv, std::nullopt, 1)}})
                  .progress,
              0.5);
}

TEST(Sources, ABetterOneTakesOverWithoutAFoldOrAStop) {
    const auto script = [](double level, int first_again) {
        Lines lines;
        for (int epoch = 1; epoch <= 10; ++epoch) {
            lines.push_back(read_from(MetricSource::output, epoch, level + 1.0 / epoch));
        }
        for (int epoch = first_again; epoch <= 10; ++epoch) {
            lines.push_back(read_from(MetricSource::csv, epoch, level + 1.0 / epoch + 0.001));
        }
        return lines;
    };
    for (const int first_again : {1, 10}) {
        expect_only_the_worst_is_stopped([&](double level) { return script(level, first_again); });
        const record::TrialRow trial = trial_of({script(0, first_again)}, TrialResult::best);
        EXPECT_EQ(trial.progress, 10);
        EXPECT_DOUBLE_EQ(trial.value, 0.101);
    }
}

TEST(MetricName, IsMatchedExactlyOrElseInAnyCase) {
    const auto named = [](std::string name, double value) {
        return ReportLine{.metrics = {{std::move(name), value}}};
    };
    EXPECT_EQ(trial_of({{named("Loss", 1), named("LOSS", 2)}}).value, 1);
    EXPECT_EQ(trial_of({{named("Loss", 1), named("loss", 2), named("Loss", 3)}}).value, 2);
}

TEST(MetricName, ThatIsNotFoundEndsTheStudyAndNamesTheNearest) {
    VirtualStudy run({4});
    run.study.row.metric = "acc";
    run.study.rules.most_trials = 100;
    run.program = [](const FakeTask& task) {
        ReportLine line{.metrics = {{"lr", 1}, {"eval_accuracy", 1}}};
        for (int i = 0; i < 50; ++i) line.metrics.push_back({"b" + std::to_string(i), 1});
        return Behaviour{.runs_for = 10.0 * (1 + number_of(task)), .reports = {{1, line}}};
    };

    EXPECT_EQ(run.run_leg().outcome, Outcome::failed);

    EXPECT_THAT(run.states(), ::testing::AllOf(::testing::SizeIs(4), Each(TrialState::silent)));
    EXPECT_THAT(run.notices,
                HasSubstr("did not report acc; the metrics found were eval_accuracy, "));
    EXPECT_EQ(split(run.history().row.found).size(), 13);
}

TEST(TunedRealProperty, HasAPointAndNoExponentAndLiesInItsRange) {
    const std::regex real("-?(0|[1-9][0-9]*)\\.[0-9]+");
    const Space space{
        {{"a", 1e-300, 1e15, true}, {"b", -1e-5, 1e-5}, {"c", -1e15, 1}, {"d", 0.1234567, 1}}};
    Random random(1);
    std::vector<Point> points{Point(4, 0.0), Point(4, 0.5), Point(4, 1.0)};
    while (points.size() < 200) points.push_back(space.draw(random));
    for (const Point& point : points) {
        const std::vector<std::string> values = values_at(space, point);
        for (std::size_t i = 0; i < space.size(); ++i) {
            EXPECT_TRUE(std::regex_match(values[i], real)) << values[i];
            EXPECT_TRUE(value_in(space.parameters[i], values[i])) << values[i];
        }
    }
    EXPECT_THAT(values_at(space, Point(4, 1.0)),
                ElementsAre("1000000000000000.0", "0.00001", "1.0", "1.0"));
}

}  // namespace
}  // namespace berth::runtime::trial_reading_test
