#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "analysis/report/fields.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/results/code_versions.hpp"
#include "analysis/results/curves.hpp"
#include "analysis/results/formats.hpp"
#include "analysis/results/metric_order.hpp"
#include "analysis/text/markup.hpp"
#include "base/errors.hpp"
#include "base/scratch_folder.hpp"
#include "policies/core/random.hpp"
#include "policies/core/statistics.hpp"
#include "record/storage/recorder.hpp"

namespace berth::analysis {
namespace {

using record::MetricSource;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::ThrowsMessage;

/// The rows of a run, written job by job.
class RecordedRun {
public:
    RecordedRun& job(const std::string& sweep, const Parameters& parameters,
                     JobState state = JobState::succeeded) {
        job_ = {.job = id_at<JobId>(jobs_++), .name = sweep, .sweep = sweep, .state = state};
        for (const auto& [name, value] : parameters) {
            job_.name += fmt::format("-{}={}", name, value);
        }
        rows_.emplace_back(job_);
        for (const auto& [name, value] : parameters) {
            rows_.emplace_back(record::ParameterRow{job_.job, name, value});
        }
        attempt_ = {.job = job_.job, .attempt = -1, .state = state, .start = 1, .end = 2};
        return again();
    }

    RecordedRun& again() {
        ++attempt_.attempt;
        return with(attempt_);
    }

    RecordedRun& code(const std::string& hash) {
        attempt_.code = hash;
        return with(attempt_);
    }

    RecordedRun& checkpoints() {
        job_.checkpoints = 1;
        return with(job_);
    }

    RecordedRun& trial(TrialState state, double value) {
        return with(record::TrialRow{job_.job, state, value});
    }

    RecordedRun& says(const std::string& name, const std::vector<double>& values,
                      MetricSource source = MetricSource::report, std::int32_t rank = 0) {
        const auto [number, is_new] =
            numbers_.try_emplace({name, source}, static_cast<std::int32_t>(numbers_.size()));
        if (is_new) with(record::MetricNameRow{number->second, name, source});
        for (const double value : values) {
            with(record::MetricRow{
                {job_.job, attempt_.attempt, rank}, no_number, number->second, value});
        }
        return *this;
    }

    RecordedRun& with(record::Row row) {
        rows_.push_back(std::move(row));
        return *this;
    }

    [[nodiscard]] RunCosts costs() const {
        record::Recorder recorder({scratch_.path() / "run"});
        recorder.add(record::RunRow{.state = record::LegState::finished, .start = 0, .end = 3});
        for (const record::Row& row : rows_) recorder.add(row);
        recorder.finish();
        return costs_of(record::RecordReader(scratch_.path() / "run"));
    }

private:
    ScratchFolder scratch_;
    std::vector<record::Row> rows_;
    std::size_t jobs_ = 0;
    record::JobRow job_;
    record::AttemptRow attempt_;
    std::map<std::pair<std::string, MetricSource>, std::int32_t> numbers_;
};

class ResultsTest : public ::testing::Test {
protected:
    RecordedRun& new_run() { return recorded_.emplace_back(); }

    const std::vector<RunCosts>& runs() {
        while (runs_.size() < recorded_.size()) runs_.push_back(recorded_[runs_.size()].costs());
        return runs_;
    }

    Results ask(const ResultsQuery& query) { return results_of(runs(), query, 5); }

    Results highest(const std::vector<std::string>& over = {}) {
        return ask({.goal = {{"acc", true}}, .over = over});
    }

    static std::vector<double> means(const Results& results) {
        std::vector<double> all;
        all.reserve(results.rows.size());
        for (const ResultRow& row : results.rows) all.push_back(row.mean);
        return all;
    }

private:
    std::deque<RecordedRun> recorded_;
    std::vector<RunCosts> runs_;
};

TEST_F(ResultsTest, MeansAndDeviationsAreThoseOfEachConfigurationsSeeds) {
    Random random(7);
    RecordedRun& run = new_run();
    std::map<std::string, std::vector<double>> values;
    for (int seed = 0; seed < 200; ++seed) {
        const std::string lr = std::to_string(random.below(12));
        values[lr].push_back(1e6 + random.fraction());
        run.job("a", {{"lr", lr}, {"seed", std::to_string(seed)}})
            .says("acc", {-1, values[lr].back()});
    }

    const Results results = highest({"seed"});

    ASSERT_EQ(results.rows.size(), values.size());
    EXPECT_TRUE(std::ranges::is_sorted(means(results), std::greater{}));
    for (const ResultRow& row : results.rows) {
        const std::vector<double>& own = values.at(row.group.parameters.at("lr"));
        EXPECT_EQ(row.n, own.size());
        EXPECT_NEAR(row.mean, mean(own), 1e-8);
        EXPECT_NEAR(row.sd, standard_deviation(own), 1e-8);
    }
}

TEST_F(ResultsTest, OnlyFinishedMembersWithFiniteValuesCountAndTheRestAreNamed) {
    RecordedRun& run = new_run();
    run.job("prepare", {});
    run.job("a", {{"seed", "0"}}).says("acc", {0.5});
    run.job("a", {{"seed", "1"}}, JobState::failed).says("acc", {0.9});
    run.job("a", {{"seed", "2"}}, JobState::interrupted).says("acc", {0.75});
    run.job("a", {{"seed", "3"}}).says("acc", {0.9, unknown});
    run.job("a", {{"seed", "4"}});

    const Results results = highest({"seed"});
    const Results so_far =
        ask({.goal = {{"acc", true}}, .over = {"seed"}, .counts_unfinished = true});

    ASSERT_THAT(means(results), ElementsAre(0.5));
    EXPECT_TRUE(std::isnan(results.rows[0].sd));
    EXPECT_THAT(results.unranked, IsEmpty());
    EXPECT_THAT(results.notes, ElementsAre("Jobs that do not count: 1 failed, 1 interrupted, "
                                           "1 not finite, 1 without the metric."));
    ASSERT_THAT(means(so_far), ElementsAre(0.625));
    EXPECT_THAT(so_far.rows[0].unfinished, ElementsAre(Pair("interrupted", 1)));
}

TEST_F(ResultsTest, UntilAJobHasFinishedValuesSoFarAreRankedAndSaidToBe) {
    RecordedRun& run = new_run();
    run.job("a", {{"i", "0"}}, JobState::interrupted).says("acc", {0.25});
    run.job("a", {{"i", "1"}}, JobState::failed).says("acc", {0.9});

    const Results results = highest();

    EXPECT_THAT(means(results), ElementsAre(0.25));
    EXPECT_THAT(results.notes, Contains(HasSubstr("values so far: 1 interrupted")));
}

TEST_F(ResultsTest, SweepsWithTheSameParametersStayApartAndEqualMeansShareARank) {
    RecordedRun& run = new_run();
    for (const char* sweep : {"a", "b"}) {
        for (const char* seed : {"0", "1", "2"}) {
            run.job(sweep, {{"seed", seed}}).says("acc", {0.1});
        }
    }

    const Results results = highest({"seed"});

    ASSERT_THAT(means(results), ElementsAre(0.1, 0.1));
    EXPECT_EQ(results.rows[1].sd, 0);
    EXPECT_EQ(results.rows[1].rank, 1);
}

TEST_F(ResultsTest, RunsPoolTheirSeedsHoweverANumberIsSpelt) {
    new_run().job("a", {{"lr", "1e-3"}, {"seed", "0"}}).says("acc", {1});
    new_run().job("a", {{"lr", "0.001"}, {"seed", "1"}}).says("acc", {2});

    EXPECT_THAT(means(highest({"seed"})), ElementsAre(1.5));
    EXPECT_THAT(means(highest()), ElementsAre(2, 1));
}

TEST_F(ResultsTest, TwoSpellingsInOneRunAreTwoValues) {
    new_run()
        .job("a", {{"python", "3.1"}, {"seed", "0"}})
        .says("acc", {1})
        .job("a", {{"python", "3.10"}, {"seed", "0"}})
        .says("acc", {2});
    new_run().job("a", {{"python", "3.10"}, {"seed", "1"}}).says("acc", {4});

    EXPECT_THAT(means(highest({"seed"})), ElementsAre(3, 1));
}

TEST_F(ResultsTest, RunsOfTheSameSeedsWithOtherCodeAreComparedAndNotPooled) {
    new_run().job("a", {{"seed", "0"}}).code("old").says("acc", {1});
    new_run().job("a", {{"seed", "0"}}).code("new").says("acc", {2});

    EXPECT_THAT(means(highest({"seed"})), ElementsAre(2, 1));
    EXPECT_THAT(means(highest({"seed", "run"})), ElementsAre(1.5));
    EXPECT_THAT(highest({"seed", "run"}).notes, ElementsAre(HasSubstr("different code: old")));
}

TEST_F(ResultsTest, RanksGiveTheirMeanAndTheBestIsOfThatMean) {
    new_run()
        .job("a", {})
        .says("acc", {1, 8, 2}, MetricSource::report, 0)
        .says("acc", {7, 4, 4}, MetricSource::report, 1);

    EXPECT_THAT(means(highest()), ElementsAre(3));
    EXPECT_THAT(means(ask({.goal = {{"acc", true}}, .taken = ValueTaken::best})), ElementsAre(6));
    const Json job = job_fields(runs()[0], JobId{});
    EXPECT_EQ(job["metrics"]["acc"], 2);
    EXPECT_EQ(job["metric_means"]["acc"], 3);
}

TEST_F(ResultsTest, AValueNeverMixesSources) {
    new_run()
        .job("a", {})
        .says("acc", {90}, MetricSource::output, 0)
        .says("acc", {0.5, 0.25}, MetricSource::tensorboard, 0)
        .says("acc", {80}, MetricSource::output, 1);

    EXPECT_THAT(means(highest()), ElementsAre(0.25));
    EXPECT_THAT(means(ask({.goal = {{"acc", true}}, .taken = ValueTaken::best})), ElementsAre(0.5));
    EXPECT_EQ(job_fields(runs()[0], JobId{})["metric_sources"], Json({{"acc", "tensorboard"}}));
}

TEST_F(ResultsTest, AnEarlierAttemptCountsOnlyThroughACheckpoint) {
    RecordedRun& run = new_run();
    run.job("afresh", {}).code("old").says("acc", {9}).again().code("new").says("acc", {1});
    run.job("resumed", {}).checkpoints().code("old").says("acc", {8});
    run.again().code("new").says("acc", {2});

    EXPECT_THAT(means(ask({.goal = {{"acc", true}}, .taken = ValueTaken::best})),
                ElementsAre(8, 1));
    const std::vector<MixedCode> mixed = mixed_code_in(runs()[0].summary);
    ASSERT_EQ(mixed.size(), 1);
    EXPECT_EQ(mixed[0].text,
              "The attempts of \"resumed\" ran different code: old (resumed), new (resumed).");
}

TEST_F(ResultsTest, CodeThatIsNotKnownIsNoOtherVersion) {
    RecordedRun& run = new_run();
    run.job("a", {{"i", "0"}}).says("acc", {1});
    run.job("a", {{"i", "1"}}).code("same").says("acc", {1});

    EXPECT_THAT(highest().notes, IsEmpty());
    EXPECT_THAT(mixed_code_in(runs()[0].summary), IsEmpty());
}

TEST_F(ResultsTest, AStudyIsRankedByItsOwnResultsAndAStoppedTrialIsNot) {
    RecordedRun& run = new_run();
    run.with(record::StudyRow{.name = "t", .metric = "Loss", .cost_unit = "seconds"});
    run.job("t", {{"x", "1"}}).says("loss", {2, 5}).trial(TrialState::finished, 2);
    run.job("t", {{"x", "2"}}).says("loss", {3, 4}).trial(TrialState::finished, 3);
    run.job("t", {{"x", "3"}}, JobState::cancelled).says("loss", {1}).trial(TrialState::stopped, 1);

    const Results results = ask({});

    EXPECT_THAT(means(results), ElementsAre(2, 3));
    ASSERT_EQ(results.unranked.size(), 1);
    EXPECT_THAT(text_results(results), HasSubstr("stopped, at 1.000"));
    EXPECT_THAT(means(ask({.taken = ValueTaken::last})), ElementsAre(4, 5));
}

TEST_F(ResultsTest, AMissingNameIsAnsweredWithThoseThatWereFound) {
    new_run().job("a", {{"seed", "0"}}).says("eval_acc", {1}).says("epoch", {1});

    EXPECT_THAT([&] { std::ignore = highest(); },
                ThrowsMessage<InputError>(
                    HasSubstr("did you mean \"eval_acc\"? The jobs have eval_acc, epoch")));
    EXPECT_THAT([&] { std::ignore = ask({.over = {"sed"}}); },
                ThrowsMessage<InputError>(HasSubstr("did you mean \"seed\"?")));
}

TEST_F(ResultsTest, ResultsComeBeforeWhatAScriptSaysBesides) {
    RecordedRun& run = new_run();
    for (const double i : {1, 2}) {
        run.job("a", {{"dropout", fmt::to_string(i)}});
        for (const char* name :
             {"epoch", "eval_loss", "eval_runtime", "dropout", "loss", "kappa"}) {
            run.says(name, {0, i}, MetricSource::output);
        }
        run.says("depth", {12}, MetricSource::output).says("mine", {1});
    }

    const std::vector<KnownMetric> order = metrics_in_order(runs());

    EXPECT_EQ(list_metrics(order),
              "mine, eval_loss, loss, kappa, eval_runtime, dropout, epoch, depth");
    EXPECT_THAT(short_report(Report(runs())), HasSubstr("mine=1 eval_loss=2 loss=2 kappa=2 ..."));
}

TEST(TypedValue, IsANumberOnlyWhereThatLosesNothing) {
    for (const auto& [text, json] :
         std::map<std::string, std::string>{{"3", "3"},
                                            {"-3", "-3"},
                                            {"1e-3", "0.001"},
                                            {".5", "0.5"},
                                            {"1.0", "1.0"},
                                            {"true", "true"},
                                            {"[1, 2]", "[1,2]"},
                                            {"18446744073709551615", "18446744073709551615"}}) {
        EXPECT_EQ(typed_value(text).dump(), json);
    }
    for (const char* text :
         {"", "-", "007", "nan", "inf", "1e999", "1,5", "[a]", "null", "123456789012345678901"}) {
        EXPECT_EQ(typed_value(text), text);
    }
}

TEST(Markup, TextCannotEndACellOrBecomeACommand) {
    EXPECT_EQ(markdown_text("a|b\n<i>*x*_y_ val_loss [l](http://x)"),
              R"(a\|b &lt;i&gt;\*x\*\_y\_ val_loss \[l\](http\://x))");
    EXPECT_EQ(
        latex_text("\\input{x} 5% a_b & ^^M\n[1]"),
        R"(\textbackslash{}input\{x\} 5\% a\_b \& \textasciicircum{}\textasciicircum{}M {[}1{]})");
}

record::MetricRow value_at(std::int64_t step, double value, std::int32_t attempt = 0) {
    return {{JobId{}, attempt, 0}, step, 0, value};
}

TEST(Curve, KeepsItsSizeAndItsMeanForAnyLength) {
    Random random(3);
    for (int turn = 0; turn < 20; ++turn) {
        Curve curve(16);
        std::vector<double> values(1 + random.below(3000));
        for (std::int64_t step = 0; double& value : values) {
            value = random.fraction();
            curve.add(value_at(step++, value));
        }

        RunningMean whole;
        for (const Curve::Point& point : curve.points()) whole.add(point.value);
        EXPECT_LE(curve.points().size(), 16);
        EXPECT_EQ(whole.count, values.size());
        EXPECT_NEAR(whole.value, mean(values), 1e-12);
    }
}

TEST(Curve, FollowsStepsOnlyIfTheyAdvance) {
    const auto follows = [](const std::vector<std::int64_t>& steps) {
        Curve curve(100);
        for (const std::int64_t step : steps) curve.add(value_at(step, 1));
        return curve.follows_steps();
    };

    EXPECT_TRUE(follows({-1, 10, 20, 30, 30}));
    EXPECT_FALSE(follows({-1, -1, -1}));
    EXPECT_FALSE(follows({1, 1, 1, 2, 2, 2}));
    EXPECT_FALSE(follows({1, 2, 3, 1, 2, 3}));
}

TEST(Curve, AnAttemptFromACheckpointReplacesWhatCameAfterIt) {
    Curve curve(100);
    for (const std::int64_t step : {1, 2, 3, 4}) {
        curve.add(value_at(step, static_cast<double>(step)));
    }
    curve.add(value_at(3, 0.5, 1));

    ASSERT_EQ(curve.points().size(), 3);
    EXPECT_TRUE(curve.follows_steps());
    EXPECT_EQ(curve.best(true), 2);
    EXPECT_EQ(curve.best(false), 0.5);
}

}  // namespace
}  // namespace berth::analysis
