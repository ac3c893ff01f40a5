#include <gmock/gmock.h>

#include "policies/mixing/carbon_simulator.hpp"
#include "policies/mixing/load_watch.hpp"
#include "policies/mixing/shares.hpp"
#include "tests/support/services.hpp"

namespace berth {
namespace {

using testing::linear_model;

/// Three variants on three devices, each whole or shared by two, through a day of clean and dirty
/// hours.
CarbonScenario random_scenario(std::uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto between = [&](double low, double high) {
        return std::uniform_real_distribution(low, high)(random);
    };
    Catalogue catalogue{.slots = {3}};
    for (std::size_t i = 0; i < 3; ++i) {
        const double ms = between(1, 1.5) * static_cast<double>(1U << i);
        const double watts = between(150, 250);
        catalogue.accuracies.push_back(80 + (2 * static_cast<double>(i)) + between(0, 1));
        catalogue.deployments.push_back({i});
        catalogue.configs.push_back(
            {i,
             0,
             1,
             40,
             {{1, linear_model(ms), watts}, {2, linear_model(1.6 * ms), 1.1 * watts}}});
    }
    std::vector<Rate::Step> steps;
    for (double hour = 0; steps.size() < 24; ++hour) {
        steps.push_back({{3600 * hour, 3600 * (hour + 1)}, between(20, 600)});
    }
    return {catalogue,
            {.rules = testing::rules_of("berth", 40),
             .sizes = SizeMix({{1, 1}}),
             .requests = 1000,
             .seeds = 1},
            {.weight = between(0.8, 0.95)},
            between(200, 400),
            Rate(steps, std::nullopt),
            {0, 24 * 3600},
            seed};
}

TEST(CarbonPlan, EqualsExhaustiveSearchAndIsNeverBehindAnnealing) {
    for (std::uint64_t seed = 0; seed < 6; ++seed) {
        const CarbonScenario scenario = random_scenario(seed);

        const CarbonOutcome own = simulate_carbon(scenario, MixMethod::berth);

        const CarbonOutcome all = simulate_carbon(scenario, MixMethod::exhaustive);
        EXPECT_NEAR(own.score, all.score, 1e-12) << "seed " << seed;
        EXPECT_LT(own.trials, all.trials) << "seed " << seed;
        EXPECT_GE(own.score, simulate_carbon(scenario, MixMethod::clover).score - 1e-12);
        EXPECT_GT(own.switches, 0) << "seed " << seed;
    }
}

TEST(CarbonPlan, KeepsItsFloorOnLessCarbonThanAFixedMix) {
    for (std::uint64_t seed = 0; seed < 4; ++seed) {
        CarbonScenario scenario = random_scenario(seed);
        scenario.goal.floor = 83;

        const CarbonOutcome outcome = simulate_carbon(scenario, MixMethod::berth);

        EXPECT_GE(outcome.accuracy, 83 - 1e-9) << "seed " << seed;
        EXPECT_LT(outcome.grams, outcome.fixed_grams) << "seed " << seed;
    }
}

TEST(CarbonPlan, ScoresAsCloverDoes) {
    const Mix base{.accuracy = 84.58, .cost_rate = 116.72};
    const Mix mixed{.accuracy = 81.53, .cost_rate = 15.43};

    EXPECT_NEAR(weighted_score(0.9, 80, base, base), 0.0680, 5e-5);
    EXPECT_NEAR(weighted_score(0.9, 80, mixed, base), 0.0633, 5e-5);
    EXPECT_NEAR(weighted_score(0.9, 100, mixed, base), 0.0623, 5e-5);
}

TEST(Shares, AreTheCheapestThatReachTheAccuracy) {
    const std::vector<Taker> takers{{1, 1, 0.8}, {1, 10, 0.9}, {0.5, 2, 0.88}};

    EXPECT_THAT(cheapest_shares(takers, 0.86),
                ::testing::Pointwise(::testing::DoubleNear(1e-9), {0.3, 0.2, 0.5}));
}

TEST(LoadWatch, FollowsARiseAtOnceAndAFallOnlyOnceItHasLasted) {
    LoadWatch watch(60, 0.99, 0, 0);
    LoadWatch::Tally tally;
    const auto pass = [&](int seconds, int rate) {
        for (int i = 0; i < seconds; ++i) watch.add({++tally.time, tally.offered += rate}, true);
    };

    pass(2, 1000);
    EXPECT_NEAR(watch.load(), 1000, 110);
    pass(50, 100);
    EXPECT_NEAR(watch.load(), 1000, 110);
    pass(20, 100);
    EXPECT_NEAR(watch.load(), 100, 20);
}

}  // namespace
}  // namespace berth
