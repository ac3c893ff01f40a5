#include <gmock/gmock.h>

#include "policies/sizing/market.hpp"
#include "tests/support/services.hpp"

namespace berth {
namespace {

using testing::linear_model;
using testing::rules_of;

/// A GPU takes 4 or 10 ms and a CPU 8 or 40, for a target of 25. Four requests in five are small.
Market gpus_and_cpus() {
    const auto model = [](double small, double large) {
        return std::make_shared<LatencyModel>(
            std::vector<LatencyModel::Row>{{1, {small}}, {2, {large}}});
    };
    return {{{"gpu", 1, model(0.004, 0.010), 4}, {"cpu", 0.2, model(0.008, 0.040), 8}},
            {.rules = rules_of("kairos", 25), .sizes = SizeMix({{1, 0.8}, {2, 0.2}})}};
}

Market random_market(std::uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto between = [&](double low, double high) {
        return std::uniform_real_distribution(low, high)(random);
    };
    return {{{"fast", between(0.6, 1), linear_model(between(1, 2), 0.02), 3},
             {"slow", between(0.1, 0.3), linear_model(0.2, between(0.2, 0.5)), 5}},
            {.rules = rules_of("berth", 25, seed % 2 == 0),
             .sizes = SizeMix({{5, 3}, {20, 2}, {60, 1}}),
             .requests = 2000,
             .seeds = 1}};
}

TEST(Sizing, KairossEstimateAndTheBoundAreThoseWorkedOutByHand) {
    const Market market = gpus_and_cpus();

    EXPECT_NEAR(kairos_estimate(market, {1, 0}), 192.3, 0.05);
    EXPECT_NEAR(kairos_estimate(market, {1, 2}), 384.6, 0.05);
    EXPECT_NEAR(kairos_estimate(market, {1, 4}), 500, 0.05);
    EXPECT_NEAR(market.bound_of({1, 4}), 526.3, 0.05);
}

TEST(Sizing, NoPoolExceedsItsBound) {
    for (std::uint64_t seed = 0; seed < 8; ++seed) {
        const Market market = random_market(seed);
        const Counts pool{1, seed % 5};

        const double capacity =
            market.test.capacity(market.replicas_in(pool), 2 * market.bound_of(pool), 0, 0.02);

        EXPECT_GT(capacity, 0.3 * market.bound_of(pool)) << "seed " << seed;
        EXPECT_LT(capacity, 1.05 * market.bound_of(pool)) << "seed " << seed;
    }
}

TEST(Sizing, TheCheapestPoolIsThatOfTryingThemAll) {
    constexpr double rate = 900;
    std::size_t trials = 0;
    std::size_t cheaper_pools = 0;
    for (std::uint64_t seed = 0; seed < 6; ++seed) {
        const Market market = random_market(seed);
        const std::vector<Counts> pools = market.pools_within(never, 1000).pools;
        const auto first = std::ranges::find_if(pools, [&](const Counts& pool) {
            return market.test.passes(market.replicas_in(pool), rate);
        });
        ASSERT_NE(first, pools.end());

        const Sizing sizing = cheapest_pool(market, rate);

        EXPECT_THAT(sizing.pool, ::testing::Optional(*first)) << "seed " << seed;
        trials += sizing.trials;
        cheaper_pools += static_cast<std::size_t>(first - pools.begin());
    }
    EXPECT_LT(trials, cheaper_pools);
}

TEST(Sizing, ListsSomePoolsOfMoreTypesThanItCanCross) {
    Market market = random_market(0);
    market.types.resize(16, market.types.front());

    const Market::Listing listing = market.pools_within(never, 100);

    EXPECT_FALSE(listing.is_complete);
    EXPECT_THAT(listing.pools.size(), ::testing::AllOf(::testing::Gt(0), ::testing::Le(101)));
}

TEST(Sizing, SaysSoWhenNoPoolWillDo) {
    EXPECT_FALSE(cheapest_pool(random_market(0), 1e6).pool);
    EXPECT_FALSE(strongest_pool(random_market(0), 0.01).pool);
}

}  // namespace
}  // namespace berth
