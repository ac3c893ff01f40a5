#include <cmath>

#include <gtest/gtest.h>

#include "policies/simulation/study_simulator.hpp"

namespace berth {
namespace {

TEST(Index, PaysForItselfExactlyAndItsSlopesAreItsOwn) {
    Random random(1);
    for (int i = 0; i < 300; ++i) {
        const Posterior loss{random.normal(), random.log_normal(1)};
        const double cost = 0.01 * random.log_normal(5);
        constexpr double step = 1e-6;

        const Index index = gittins_index(loss, cost);

        EXPECT_NEAR(log_expected_improvement(loss, index.value), std::log(cost), 1e-8);
        const double tolerance = 1e-4 * (1 + cost);
        EXPECT_NEAR(
            (gittins_index({loss.mean, loss.deviation + step}, cost).value - index.value) / step,
            index.per_deviation, tolerance);
        EXPECT_NEAR((gittins_index(loss, cost * std::exp(step)).value - index.value) / step,
                    index.per_log_cost, tolerance);
    }
}

TEST(Index, OfOneStageIsThePlainOneAndTheRightToQuitIsWorthSomething) {
    const std::vector<Stage> whole{{1, 0.05}};
    const std::vector<Stage> halves{{std::sqrt(0.5), 0.025}, {std::sqrt(0.5), 0.025}};

    EXPECT_NEAR(staged_indices(whole).front(), gittins_index({0, 1}, 0.05).value, 2e-3);
    EXPECT_LT(staged_indices(halves).front(), staged_indices(whole).front() - 0.05);
    EXPECT_NEAR(normal_quantile(0.025), -1.959964, 1e-6);
    EXPECT_NEAR(normal_quantile(0.975), 1.959964, 1e-6);
}

TEST(Space, GivesEachWholeNumberItsShareAndOnePointToEachConfiguration) {
    Space space{{{"layers", 1, 4, false, true}, {"rate", 1e-4, 1, true}}};
    space.parameters[1].condition = {0, {4}};
    Random random(1);
    std::array<int, 5> counts{};
    for (int i = 0; i < 4000; ++i) {
        const Point point = space.draw(random);
        const double layers = space.parameters[0].value_at(point[0]);
        ++counts.at(static_cast<std::size_t>(layers));
        EXPECT_EQ(space.snapped(point), point);
        EXPECT_EQ(point[1] != 0.5, layers == 4);
    }
    for (const int count : std::span(counts).subspan(1)) EXPECT_NEAR(count, 1000, 100);
    EXPECT_NEAR(space.parameters[1].value_at(0.5), 0.01, 1e-12);
}

TEST(GaussianProcess, LearnsASmoothFunctionAndIsSurerWhereItHasPretended) {
    const Space space{{{}, Parameter::among("kind", {"a", "b", "c"})}};
    const auto truth = [&](const Point& point) {
        return std::sin(6 * point[0]) + (space.parameters[1].value_at(point[1]) == 1 ? 1 : 0);
    };
    Random random(2);
    std::vector<Point> points;
    std::vector<double> values;
    while (points.size() < 40) values.push_back(truth(points.emplace_back(space.draw(random))));
    GaussianProcess process(space);

    process.learn(points, values, 30);

    const std::vector<Point> asked{space.draw(random), space.draw(random), space.draw(random)};
    const std::vector<Posterior> before = process.predict(asked);
    process.pretend(asked);
    const std::vector<Posterior> after = process.predict(asked);
    for (std::size_t i = 0; i < asked.size(); ++i) {
        EXPECT_NEAR(before[i].mean, truth(asked[i]), 0.15);
        EXPECT_NEAR(after[i].mean, before[i].mean, 1e-5);
        EXPECT_LT(after[i].deviation, before[i].deviation);
    }
}

TEST(Searcher, FindsWhatMattersAfterCrowdingAboutALossOfZero) {
    const Space space{{Parameter{.name = "x"}, Parameter::among("tag", {"a", "b"})}};
    std::vector<Evidence> evidence{{.point = {0.54, 0.25}, .loss = 1e12}};
    for (const double x : {0.0, 0.0003, 0.032, 0.19, 0.63, 1.0}) {
        evidence.push_back({.point = {x, 0.25}, .loss = x});
    }
    for (const double x : {0.0, 0.0002, 0.014, 0.04, 0.16, 0.33, 0.53, 0.77, 1.0}) {
        evidence.push_back({.point = {x, 0.75}, .loss = x});
    }

    EXPECT_GT(Searcher(space, SearchMethod::gittins, 1).importances(evidence).at(0), 0.9);
}

TEST(LearningCurve, StaysSmallAndForgetsWhatARestartUndid) {
    LearningCurve curve;
    for (int step = 1; step <= 1'000'000; ++step) {
        curve.add({static_cast<double>(step), 1.0 / step});
    }
    EXPECT_LT(curve.readings().size(), 1000);
    EXPECT_NEAR(curve.losses_at({{0, 1000}}).front(), 1 / 950.0, 2e-5);

    curve.add({3, 7});

    EXPECT_EQ(curve.losses_at({{0, 1}, {0, 3}, {0, 9}}), (std::vector{1.0, 7.0}));
}

/// Curves fall towards a bowl's height, a fifth of them fail on the way, and costs differ.
TrialTable random_table(Random& random, std::size_t steps, double cost_unit = 1) {
    TrialTable table{{std::vector<Parameter>(2)}};
    while (table.rows.size() < 300) {
        const Point point = table.space.draw(random);
        TrialTable::Row& row =
            table.rows.emplace_back(TrialTable::Row{point, cost_unit * (1 + 3 * point[1])});
        for (std::size_t step = 1; step <= steps; ++step) {
            const bool fails = point[0] > 0.8 && 2 * step > steps;
            row.losses.push_back(fails ? NAN
                                       : std::hypot(point[0] - 0.6, point[1] - 0.4) +
                                             1 / static_cast<double>(step));
        }
    }
    return table;
}

TEST(StudyProperty, AlwaysEndsWithinItsLimitsAndWithAResult) {
    for (std::uint64_t seed = 0; seed < 120; ++seed) {
        Random random(seed);
        const std::size_t steps = random.below(2) == 0 ? 1 : 2 + random.below(20);
        const TrialTable table = random_table(random, steps);
        SimulatedStudy setting{{.early_stopping = static_cast<EarlyStopping>(random.below(3)),
                                .can_pause = random.below(2) == 0},
                               static_cast<SearchMethod>(random.below(3)),
                               1 + random.below(3),
                               seed};
        StudyRules& rules = setting.rules;
        if (random.below(2) == 0) rules.length = steps;
        rules.most_trials = 15 + random.below(10);
        if (random.below(2) == 0) rules.budget = 30;
        if (random.below(3) == 0) rules.loss_per_cost = 0.01;

        const StudyOutcome outcome = simulate(setting, table);

        EXPECT_TRUE(outcome.best) << seed;
        EXPECT_LE(outcome.trials, rules.most_trials) << seed;
        EXPECT_TRUE(outcome.ending != Ending::price || rules.loss_per_cost) << seed;
        EXPECT_TRUE(outcome.ending != Ending::budget || outcome.spent > 20) << seed;
    }
}

TEST(Study, SearchesAlikeInAnyUnitOfCost) {
    const auto outcome_in = [](double unit) {
        Random random(3);
        return simulate({{.budget = 40 * unit}}, random_table(random, 1, unit));
    };
    EXPECT_EQ(outcome_in(1).best, outcome_in(1024).best);
    EXPECT_EQ(outcome_in(1).trials, outcome_in(1024).trials);
}

TEST(Study, StopsSoonerTheLessAnImprovementIsWorth) {
    Random random(4);
    const TrialTable table = random_table(random, 1);
    const auto spent_at = [&](double loss_per_cost) {
        const StudyOutcome outcome =
            simulate({{.most_trials = 500, .loss_per_cost = loss_per_cost}}, table);
        EXPECT_EQ(outcome.ending, Ending::price);
        return outcome.spent;
    };
    EXPECT_LT(1.5 * spent_at(0.1), spent_at(1e-4));
}

}  // namespace
}  // namespace berth
