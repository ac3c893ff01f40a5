#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "policies/serving/assignment.hpp"
#include "policies/serving/histogram.hpp"
#include "policies/serving/latency_learner.hpp"
#include "policies/serving/width_learner.hpp"
#include "tests/support/services.hpp"

namespace berth {
namespace {

using testing::linear_model;
using testing::rules_of;

std::vector<long> milliseconds_of(const ServiceOutcome& outcome) {
    std::vector<long> rounded;
    rounded.reserve(outcome.latencies.size());
    for (const Seconds latency : outcome.latencies) rounded.push_back(std::lround(1000 * latency));
    std::ranges::sort(rounded);
    return rounded;
}

TEST(Dispatch, FirstComeFirstServedMissesWhereWaitingForTheFastReplicaWouldNot) {
    // Times are a little short of 4 and 9 ms, so that a call ends before the arrival at its end.
    const Replicas pool{linear_model(3.999), linear_model(8.999)};
    const std::vector<Arrival> arrivals{{0}, {0.002}, {0.004}, {0.006}, {0.008}};

    const ServiceOutcome in_order = simulate_service(pool, rules_of("fcfs", 10), arrivals, 0);

    EXPECT_THAT(milliseconds_of(in_order), ::testing::ElementsAre(4, 4, 6, 9, 12));
    EXPECT_EQ(simulate_service(pool, rules_of("berth", 10), arrivals, 0).on_time, 5);
}

TEST(Dispatch, KairosLeavesTheFastReplicaForTheLargeRequest) {
    const auto model = [](double small, double large) {
        return std::make_shared<LatencyModel>(
            std::vector<LatencyModel::Row>{{1, {small}}, {2, {large}}});
    };
    const Replicas pool{model(0.004, 0.010), model(0.008, 0.040)};
    const std::vector<Arrival> arrivals{{0, 1}, {0, 2}};

    EXPECT_EQ(simulate_service(pool, rules_of("fcfs", 25), arrivals, 0).on_time, 1);
    EXPECT_THAT(milliseconds_of(simulate_service(pool, rules_of("kairos", 25), arrivals, 0)),
                ::testing::ElementsAre(8, 10));
}

TEST(Dispatch, MergesWhatWaitsAndSplitsWhatIsTooLarge) {
    const std::vector<Arrival> burst(20);
    const Replicas costly_to_call{linear_model(10, 0.1)};
    const Replicas slow(4, linear_model(0, 1));
    const std::vector<Arrival> large{{0, 60}};

    EXPECT_EQ(simulate_service(costly_to_call, rules_of("berth", 25, true), burst, 0).on_time, 20);
    EXPECT_EQ(simulate_service(costly_to_call, rules_of("berth", 25), burst, 0).on_time, 2);
    EXPECT_EQ(simulate_service(slow, rules_of("berth", 25, true), large, 0).on_time, 1);
    EXPECT_EQ(simulate_service(slow, rules_of("berth", 25), large, 0).on_time, 0);
}

TEST(Dispatch, RefusalKeepsAnOverloadedPoolUseful) {
    const Replicas pool{linear_model(1)};
    const auto arrivals =
        generate_arrivals(SizeMix({{1, 1}}), ArrivalModel::poisson, 2000, 8000, 1);

    EXPECT_NEAR(simulate_service(pool, rules_of("berth", 10), arrivals, 0).on_time_share(), 0.5,
                0.03);
    EXPECT_LT(simulate_service(pool, rules_of("fcfs", 10), arrivals, 0).on_time_share(), 0.01);
}

TEST(Dispatch, WhatAnOverloadedPoolTakesIsOnTimeThoughCallsVary) {
    const Replicas pool{std::make_shared<LatencyModel>(
        std::vector<LatencyModel::Row>{{1, {0.0008, 0.001, 0.001, 0.0012}}})};
    const auto arrivals =
        generate_arrivals(SizeMix({{1, 1}}), ArrivalModel::poisson, 10'000, 20'000, 1);

    const ServiceOutcome outcome = simulate_service(pool, rules_of("berth", 20), arrivals, 0);

    EXPECT_GT(outcome.on_time, 1950);
}

/// Offers, ends and loses calls at random, and counts how often each item is served.
class RouterTrial {
public:
    RouterTrial(const RoutingRules& rules, std::uint64_t seed) : router_(rules), random_(seed) {
        for (std::size_t i = 0; i < 3; ++i) add_replica();
    }

    void step(bool takes_more) {
        now_ += 0.001 * static_cast<double>(random_() % 3);
        const auto action = random_() % 16;
        if (action < 8 && takes_more) {
            Part request{RequestId{offered_++}, now_, 1 + (random_() % 40), 0, random_() % 2};
            request.width = static_cast<Width>(random_() % 3) - 1;
            if (router_.offer(request, now_)) served_[request.request].resize(request.items);
        } else if (!busy_.empty()) {
            end_a_call(action == 15 && takes_more);
        }
        for (const Replica* replica : router_.dispatch(now_)) busy_.push_back(replica->id);
    }

    [[nodiscard]] bool is_busy() const { return !busy_.empty(); }
    [[nodiscard]] const auto& served() const { return served_; }

private:
    void add_replica() {
        const auto speed = static_cast<double>(1 + (random_() % 4));
        router_.set_replica(ReplicaId{replicas_made_++},
                            LatencyByWidth(linear_model(speed, 0.05 * speed)));
    }

    void end_a_call(bool is_lost) {
        std::swap(busy_[random_() % busy_.size()], busy_.back());
        const ReplicaId id = busy_.back();
        busy_.pop_back();
        const std::vector<Part> call = router_.finish(id);
        for (const Part& part : call) {
            EXPECT_EQ(part.form, call.front().form);
            if (is_lost) {
                router_.take_back(part);
                continue;
            }
            for (std::size_t i = 0; i < part.items; ++i) {
                ++served_.at(part.request).at(part.first + i);
            }
        }
        if (!is_lost) return;
        router_.remove_replica(id);
        add_replica();
    }

    Router router_;
    std::mt19937_64 random_;
    Time now_ = 0;
    std::uint64_t offered_ = 0;
    std::uint64_t replicas_made_ = 0;
    std::vector<ReplicaId> busy_;
    std::map<RequestId, std::vector<int>> served_;
};

TEST(Router, ServesEachItemThatItTakesExactlyOnceUnderEveryRule) {
    for (std::uint64_t seed = 0; seed < 6 * dispatches.size(); ++seed) {
        RoutingRules rules = rules_of(dispatches.at(seed / 6).name, 20, seed % 2 == 0);
        rules.order = static_cast<RequestOrder>(seed % 3);
        RouterTrial trial(rules, seed);

        for (int i = 0; i < 2000; ++i) trial.step(true);
        while (trial.is_busy()) trial.step(false);

        EXPECT_GT(trial.served().size(), 100) << "seed " << seed;
        for (const auto& [request, times] : trial.served()) {
            ASSERT_THAT(times, ::testing::Each(1)) << "seed " << seed;
        }
    }
}

/// A call of the profiled rows takes 1 ms and 0.1 ms a row, and one long row takes 60 ms.
constexpr Width long_rows = 18;

LatencyByWidth models_after_long_rows() {
    WidthLearner learner(linear_model(1, 0.1));
    for (int i = 0; i < 5; ++i) learner.add(long_rows, 1, 0.06, i);
    return learner.models();
}

Router router_after_long_rows(bool merges) {
    Router router(rules_of("berth", 100, merges));
    router.set_replica(ReplicaId{0}, models_after_long_rows());
    return router;
}

/// How many of 24 requests of one row are taken, when they come at once.
std::size_t taken_of_a_burst(Router& router, Width width, Time now = 0) {
    std::size_t taken = 0;
    for (std::uint64_t i = 0; i < 24; ++i) {
        taken += router.offer({RequestId{i}, now, 1, 0, 0, width}, now) ? 1 : 0;
    }
    return taken;
}

TEST(Router, TakesAsManyRequestsAsTheirOwnWidthAllows) {
    for (const bool merges : {false, true}) {
        Router router = router_after_long_rows(merges);

        EXPECT_EQ(taken_of_a_burst(router, long_rows), 1) << merges;
        EXPECT_EQ(taken_of_a_burst(router, 6), 24) << merges;
    }
}

TEST(Router, MergesNoLongRowIntoACallThatItWouldMakeLate) {
    Router router = router_after_long_rows(true);
    for (std::uint64_t i = 0; i < 4; ++i) {
        router.take_back({RequestId{i}, 0, 1, 0, 0, i < 3 ? 0 : long_rows});
    }

    EXPECT_EQ(router.dispatch(0).front()->items, 3);
}

TEST(Router, WhenIdleTakesAHugeRequestOnlyIfRowsMayCostLittle) {
    for (const double ms_a_row : {0.0, 1.0}) {
        Router router(rules_of("berth", 100));
        router.set_replica(ReplicaId{0}, LatencyByWidth(linear_model(20, ms_a_row)));

        EXPECT_EQ(router.offer({RequestId{0}, 0, 10'000}, 0), ms_a_row == 0);
    }
}

TEST(Router, KeepsNoMarginFromAnOverloadThatIsOver) {
    Router router(rules_of("berth", 100));
    router.set_replica(ReplicaId{0}, LatencyByWidth(linear_model(4)));
    for (int i = 0; i < 20; ++i) taken_of_a_burst(router, 0);
    while (!router.dispatch(0).empty()) std::ignore = router.finish(ReplicaId{0});

    EXPECT_EQ(taken_of_a_burst(router, 0, 2), 24);
}

TEST(WidthLearner, GuessesTheLeastTimeThatTheNeighbouringWidthsAllow) {
    const LatencyByWidth models = models_after_long_rows();

    EXPECT_NEAR(models.at(long_rows)->mean(2), 0.12, 0.005);
    EXPECT_NEAR(models.at(long_rows + 4)->mean(1), 0.06, 0.001);
    EXPECT_NEAR(models.at(long_rows - 2)->mean(1), 0.03, 0.001);
    EXPECT_NEAR(models.at(2)->mean(1), 0.0011, 1e-6);
    EXPECT_NEAR(models.at(-2)->mean(1), 0.00055, 1e-6);
}

TEST(WidthLearner, StillExpectsBatchesToPayWhereWidthCostsNothing) {
    WidthLearner learner(linear_model(20));

    learner.add(long_rows, 1, 0.5, 0);
    learner.add(long_rows, 1, 0.022, 0);

    EXPECT_NEAR(learner.models().at(long_rows)->mean(64), 0.022, 0.001);
}

TEST(WidthLearner, ForgetsAWidthThatGetsNoCalls) {
    WidthLearner learner(linear_model(1));
    learner.add(long_rows, 1, 5, 0);
    learner.add(2, 1, 0.002, 9);

    EXPECT_TRUE(learner.forget_old_corrections(11));

    EXPECT_NEAR(learner.models().at(long_rows)->mean(1), 0.002, 1e-6);
}

TEST(Assignment, IsAsCheapAsTheBestOfAllPermutations) {
    for (std::uint64_t seed = 0; seed < 100; ++seed) {
        std::mt19937_64 random(seed);
        const std::size_t columns = 1 + (random() % 5);
        const std::size_t rows = 1 + (random() % columns);
        std::vector<double> costs(rows * columns);
        for (double& cost : costs) cost = static_cast<double>(random() % 20);
        const auto cost_of = [&](const std::vector<std::size_t>& chosen) {
            double sum = 0;
            for (std::size_t row = 0; row < rows; ++row) {
                sum += costs[(row * columns) + chosen[row]];
            }
            return sum;
        };
        std::vector<std::size_t> order(columns);
        std::iota(order.begin(), order.end(), 0);
        double least = cost_of(order);
        while (std::ranges::next_permutation(order).found) least = std::min(least, cost_of(order));

        EXPECT_EQ(cost_of(cheapest_assignment(costs, columns)), least) << "seed " << seed;
    }
}

TEST(BoostedOrders, EstimateGammaFromTheTrafficAlone) {
    // M/M/1: the tail of the wait decays at the service rate less the arrival rate.
    Random random(1);
    std::vector<Seconds> gaps(200'000);
    std::vector<Seconds> sizes(gaps.size());
    for (Seconds& gap : gaps) gap = random.exponential(1 / 0.7);
    for (Seconds& size : sizes) size = random.exponential(1);

    EXPECT_NEAR(replayed_decay_rate(gaps, sizes, 1), 0.3, 0.04);
}

TEST(BoostedOrders, ShortenTheTailOfABusyQueueWithUnevenSizes) {
    const auto arrivals =
        generate_arrivals(SizeMix({{1, 9}, {40, 1}}), ArrivalModel::poisson, 163, 30'000, 2);
    RoutingRules rules = rules_of("fcfs", 300);
    const auto misses = [&] {
        return arrivals.size() - simulate_service({linear_model(0, 1)}, rules, arrivals, 0).on_time;
    };
    const std::size_t in_order = misses();

    rules.order = RequestOrder::boost;

    EXPECT_LT(misses(), in_order * 7 / 10);
}

TEST(LoadTests, NeedAsManyRequestsAsMlperfsLoadGen) {
    for (const auto& [misses, needed] : {std::pair(0, 459), {1, 662}, {10, 2010}, {100, 12'571}}) {
        EXPECT_TRUE(passes_with_confidence(needed, misses, 0.99)) << misses;
        EXPECT_FALSE(passes_with_confidence(needed - 1, misses, 0.99)) << misses;
    }
}

TEST(LatencyHistogram, GivesQuantilesToOnePercent) {
    LatencyHistogram histogram;
    EXPECT_TRUE(std::isnan(histogram.quantile(0.5)));

    for (int i = 1; i <= 1000; ++i) histogram.add(i * 1e-4);

    EXPECT_NEAR(histogram.quantile(0.5), 0.05, 0.0005);
    EXPECT_NEAR(histogram.quantile(0.99), 0.099, 0.001);
}

TEST(LatencyLearner, FollowsAReplicaThatSlowsButNotOneStall) {
    LatencyLearner learner(*linear_model(1, 1));
    for (int i = 0; i < 200; ++i) learner.add(4, i == 190 ? 1 : 0.005);
    EXPECT_NEAR(learner.model().at_worst(4), 0.005, 0.0005);

    for (int i = 0; i < 300; ++i) learner.add(4, 0.015);

    EXPECT_NEAR(learner.model().mean(4), 0.015, 0.001);
    EXPECT_GT(learner.model().mean(19), 0.04);
}

}  // namespace
}  // namespace berth
