#include <gmock/gmock.h>

#include "policies/mixing/accuracy_goal.hpp"
#include "policies/mixing/batch_plan.hpp"
#include "policies/mixing/lingering.hpp"
#include "policies/mixing/turns.hpp"

namespace berth {
namespace {

/// A large variant whose replicas take one request a second, and a small one that takes four.
Catalogue large_and_small(std::size_t slots) {
    Catalogue catalogue{.accuracies = {0.9, 0.8}, .deployments = {{0}, {1}}, .slots = {slots}};
    for (const Seconds work : {1.0, 0.25}) {
        const auto model =
            std::make_shared<LatencyModel>(std::vector<LatencyModel::Row>{{1, {work}}});
        catalogue.configs.push_back({catalogue.configs.size(), 0, 1, 50, {{1, model, 200}}});
    }
    return catalogue;
}

std::vector<std::size_t> jobs_in(const DeploymentPlan& plan) {
    std::vector<std::size_t> jobs;
    for (const Use& use : plan) jobs.push_back(use.jobs);
    return jobs;
}

std::vector<std::size_t> planned_for(const Catalogue& catalogue, double load,
                                     const std::vector<double>& by_name) {
    MixPlanner planner(catalogue, std::nullopt);
    const MixQuery query = base_query({.load = load, .loads_by_name = by_name}, catalogue);
    return jobs_in(planner.plans()[planner.best(query).plan]);
}

TEST(RequestsByName, GetReplicasOfTheirOwnBesideTheRest) {
    EXPECT_THAT(planned_for(large_and_small(8), 1.5, {0, 0}), ::testing::ElementsAre(2, 0));
    EXPECT_THAT(planned_for(large_and_small(8), 1.5, {0, 7}), ::testing::ElementsAre(2, 2));
    EXPECT_THAT(planned_for(large_and_small(8), 1.5, {2, 0.01}), ::testing::ElementsAre(4, 1));
    EXPECT_THAT(planned_for(large_and_small(1), 0.001, {0, 1}), ::testing::ElementsAre(0, 1));
}

TEST(RequestsByName, GetTheSlotsThatAnOverloadedVariantMayNotHave) {
    Catalogue catalogue = large_and_small(8);
    catalogue.deployments[0].most = 2;
    EXPECT_THAT(planned_for(catalogue, 0.001, {20, 15}), ::testing::ElementsAre(2, 4));
}

TEST(RequestsByName, ForAVariantThatCannotRunCostTheOthersNothing) {
    Catalogue catalogue = large_and_small(8);
    catalogue.configs[1].sharings.clear();
    EXPECT_THAT(planned_for(catalogue, 2.5, {0, 1}), ::testing::ElementsAre(3, 0));
}

TEST(BatchPlan, FillsTheSlotsInProportionAndMovesOnlyThoseOfAVariantThatIsDone) {
    Catalogue catalogue = large_and_small(8);
    const auto plan = [&](const std::vector<std::size_t>& left, const DeploymentPlan& before) {
        return plan_for_batch(catalogue, left, {8}, before);
    };
    const DeploymentPlan first = plan({3000, 1000}, DeploymentPlan(2));
    EXPECT_THAT(jobs_in(first), ::testing::ElementsAre(6, 2));
    EXPECT_EQ(plan({1, 1000}, first), first);
    EXPECT_THAT(jobs_in(plan({0, 1000}, first)), ::testing::ElementsAre(0, 8));
    EXPECT_THAT(jobs_in(plan({3, 0}, DeploymentPlan(2))), ::testing::ElementsAre(3, 0));
    catalogue.deployments = {{0, 0, 2}, {1, 3}};
    EXPECT_THAT(jobs_in(plan({3000, 4}, DeploymentPlan(2))), ::testing::ElementsAre(2, 4));
}

TEST(BatchShares, GoToTheMostAccurateOrToTheFloorsNeighbours) {
    const std::vector accuracies{0.6, 0.9, 0.8};
    const auto are = [](const std::vector<double>& shares) {
        return ::testing::Pointwise(::testing::DoubleNear(1e-9), shares);
    };
    EXPECT_THAT(batch_shares(accuracies, std::nullopt), are({0, 1, 0}));
    EXPECT_THAT(batch_shares(accuracies, 0.75), are({0.25, 0, 0.75}));
    EXPECT_THAT(batch_shares(accuracies, 0.5), are({1, 0, 0}));
}

TEST(Lingering, KeepsYoungReplicasWhereNoOtherNeedsTheirSlots) {
    const Catalogue catalogue = large_and_small(4);
    Lingering lingering(100);
    const auto at = [&](Time now, std::size_t large, std::size_t small) {
        return jobs_in(lingering.with_young_replicas({{large}, {small}}, catalogue, {4}, now));
    };
    EXPECT_THAT(at(0, 1, 2), ::testing::ElementsAre(1, 2));
    EXPECT_THAT(at(10, 1, 0), ::testing::ElementsAre(1, 2));
    EXPECT_THAT(at(20, 3, 0), ::testing::ElementsAre(3, 1));
    EXPECT_THAT(at(101, 1, 0), ::testing::ElementsAre(3, 0));
    EXPECT_THAT(at(121, 1, 0), ::testing::ElementsAre(1, 0));
}

TEST(Turns, KeepEachVariantNearItsShare) {
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
        Random random(seed);
        const double first = random.fraction();
        const std::vector shares{first, 0.0, 1 - first};
        Turns turns(shares.size());
        std::vector<double> counts(shares.size());
        for (int requests = 1; requests <= 200; ++requests) {
            ++counts[turns.next(shares)];
            ASSERT_NEAR(counts[0], first * requests, 1);
        }
        EXPECT_EQ(counts[1], 0);
    }
}

}  // namespace
}  // namespace berth
