#include <algorithm>
#include <bit>

#include <gmock/gmock.h>

#include "policies/placement/packed.hpp"
#include "policies/simulation/dry_run.hpp"
#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

using ::testing::HasSubstr;

constexpr Sensitivity sensitivity{sensitive, 1.5};

JobRequest job(std::size_t ranks, ClassId job_class = sensitive, Shape shape = Shape::any) {
    return {.demand = {ranks, shape}, .job_class = job_class};
}

/// Under an order that plans nothing, so that the placer alone decides.
std::vector<StartAttempt> place(const SpeedModel& model, const std::vector<JobRequest>& jobs,
                                PlacementPolicy policy = PlacementPolicy::joint) {
    std::vector<StartAttempt> by_job(jobs.size());
    dry_run(
        model, jobs,
        {.placement = policy,
         .order = order_named("fifo"),
         .locality_penalty = sensitivity.locality_penalty},
        [&](const PlannedStart& planned) { by_job[index_of(planned.start.job)] = planned.start; });
    return by_job;
}

/// The plain reference: every subset of `among` that meets the demand.
std::vector<Slots> every_set(const Cluster& cluster, const Slots& among, const Demand& demand) {
    std::vector<Slots> sets;
    for (unsigned mask = 0; mask < 1U << among.size(); ++mask) {
        if (std::cmp_not_equal(std::popcount(mask), demand.slots)) continue;
        Slots set;
        for (std::size_t i = 0; i < among.size(); ++i) {
            if ((mask >> i & 1U) != 0) set.push_back(among[i]);
        }
        if (satisfies(cluster, set, demand)) sets.push_back(set);
    }
    return sets;
}

double least_slowdown(const SpeedModel& model, const std::vector<Slots>& sets) {
    double least = never;
    for (const Slots& set : sets) least = std::min(least, model.slowdown(sensitivity, set));
    return least;
}

class TwoNodes : public ::testing::Test {
protected:
    Cluster cluster = cluster_of({4, 4});
    SpeedModel model{cluster, scores_of({0.9, 0.9, 1.2, 2.5, 0.9, 1.0, 1.0, 1.2})};
};

TEST_F(TwoNodes, AJobTakesTheFastestSlotsOfOneNode) {
    EXPECT_EQ(place(model, {job(2)})[0].slots, slots({0, 1}));
    EXPECT_EQ(place(model, {job(3)})[0].slots, slots({4, 5, 6}));
    EXPECT_EQ(place(model, {job(4)})[0].slots, slots({4, 5, 6, 7}));
}

TEST_F(TwoNodes, AJobSpreadsOnlyWhenThatIsFaster) {
    model.scores[sensitive].of[SlotId{7}] = 2.5;

    const StartAttempt start = place(model, {job(4)})[0];

    EXPECT_DOUBLE_EQ(start.slowdown, 1.5);
    EXPECT_THAT(start.reason, HasSubstr("the best single node would give 2.50"));
}

TEST_F(TwoNodes, AnInsensitiveJobTakesTheSlowNodeWhicheverComesFirst) {
    const auto first = place(model, {job(4, insensitive), job(4)});
    const auto second = place(model, {job(4), job(4, insensitive)});

    EXPECT_EQ(first[0].slots, slots({0, 1, 2, 3}));
    EXPECT_EQ(second[1].slots, slots({0, 1, 2, 3}));
    EXPECT_THAT(first[0].reason, HasSubstr("it takes the slow slots"));
}

TEST_F(TwoNodes, AnInsensitiveJobLeavesFastSlotsToLaterJobs) {
    JobRequest later = job(2);
    later.after = {JobRange::only(JobId{0})};

    EXPECT_EQ(place(model, {job(1, insensitive), later})[0].slots, slots({3}));
}

TEST_F(TwoNodes, PalsPlacersChooseAsInItsWorkedExample) {
    model.scores[sensitive].bins = model.scores[sensitive].of;
    const auto chosen = [&](std::size_t ranks, PlacementPolicy policy) {
        return place(model, {job(ranks)}, policy)[0].slots;
    };

    EXPECT_EQ(chosen(3, placement_named("packed")), slots({0, 1, 2}));
    EXPECT_EQ(chosen(3, placement_named("pm-first")), slots({0, 1, 4}));
    EXPECT_EQ(chosen(3, placement_named("pal")), slots({4, 5, 6}));
    EXPECT_EQ(chosen(4, placement_named("pm-first")), slots({0, 1, 4, 5}));
    EXPECT_EQ(chosen(4, placement_named("pal")), slots({4, 5, 6, 7}));
}

TEST(Binning, GivesAnOutlierABinOfItsOwn) {
    std::vector<double> scores(6, 0.95);
    scores.insert(scores.end(), {1, 1, 1, 1, 1, 1, 1.2, 1.2, 1.2, 3});

    const std::vector<double> two = bin_scores(scores, BinCount::two);

    EXPECT_NEAR(two[0], 0.975, 1e-12);
    EXPECT_NEAR(two[6], 0.975, 1e-12);
    EXPECT_NEAR(two[12], 1.2, 1e-12);
    EXPECT_NEAR(two[15], 3, 1e-12);
    EXPECT_EQ(bin_scores(scores, BinCount::silhouette), scores);
}

TEST(Interconnect, AJobStaysUnderOneSwitchAndInOneIslandIfThatCostsLittle) {
    Cluster cluster = cluster_of({4, 4, 4});
    for (Slot& slot : cluster.slots) slot.island = slot.number / 2;
    for (const NodeId node : cluster.nodes.ids()) {
        cluster.nodes[node].switches = {node == NodeId{0} ? "s0" : "s1", "top"};
    }
    const SpeedModel model{cluster, scores_of({0.99, 1, 0.99, 1, 1, 1, 1, 1, 1, 1, 1, 1}),
                           Interconnect(cluster, {{node_level, 3}})};

    EXPECT_EQ(model.interconnect.level_of(place(model, {job(2)})[0].slots), island_level);
    EXPECT_EQ(place(model, {job(8)})[0].slots.front(), SlotId{4});
}

TEST(Interconnect, AGuessedCostNeverRaisesAMeasuredOne) {
    EXPECT_DOUBLE_EQ(Interconnect(cluster_of({1, 1}), {{network_level, 1.1}}).typical_penalty(),
                     1.1);
}

TEST(Interconnect, AJobsPenaltyFollowsFromItsShareOfTimeInCollectives) {
    const Interconnect interconnect(cluster_of({2, 2}), {{network_level, 5}});

    EXPECT_DOUBLE_EQ(interconnect.penalty_from_share(0.25, island_level), 2);
    EXPECT_DOUBLE_EQ(interconnect.penalty_from_share(0.625, network_level), 2);
    EXPECT_DOUBLE_EQ(interconnect.penalty_from_share(0, island_level), 1);
}

TEST(Shape, EvenMeansTheSameNumberOfRanksOnEachNode) {
    const Cluster cluster = cluster_of({3, 1});
    const FreeSlots free(cluster);

    EXPECT_TRUE(pack(free, {4, Shape::any}));
    EXPECT_FALSE(pack(free, {4, Shape::even}));
}

Demand some_demand(Dice& dice) {
    const std::size_t slots_per_rank = dice.one_in(2) ? 1 : 2 + dice.below(2);
    return {slots_per_rank * (1 + dice.below(6 / slots_per_rank)),
            dice.one_in(2) ? Shape::even : Shape::any,
            {},
            slots_per_rank};
}

/// One cluster in three has two cliques.
Cluster with_cliques(Dice& dice, Cluster cluster) {
    if (!dice.one_in(3)) return cluster;
    for (Slot& slot : cluster.slots) slot.clique = dice.below(2);
    return cluster;
}

TEST(PlacementProperty, EveryPolicyKeepsEachRanksSlotsOnOneNodeAndEachGangInOneClique) {
    for (unsigned seed = 0; seed < 700; ++seed) {
        SCOPED_TRACE(seed);
        Dice dice(seed);
        const Cluster cluster = with_cliques(dice, dice.cluster(5, 5));
        const SpeedModel model{cluster, dice.scores(cluster)};
        std::vector<JobRequest> jobs;
        while (jobs.size() < 4) {
            const Demand demand = some_demand(dice);
            if (pack(FreeSlots(cluster), demand)) jobs.push_back({.demand = demand});
        }
        const auto policy = static_cast<PlacementPolicy>(seed % names_of(PlacementPolicy{}).size());

        const std::vector<StartAttempt> starts = place(model, jobs, policy);

        for (std::size_t i = 0; i < jobs.size(); ++i) {
            ASSERT_EQ(starts[i].slots.size(), jobs[i].demand.slots);
            for (const Slots& node : cluster.by_node(starts[i].slots)) {
                ASSERT_EQ(node.size() % jobs[i].demand.slots_per_rank, 0);
            }
            for (const SlotId slot : starts[i].slots) {
                ASSERT_EQ(cluster.slots[slot].clique, cluster.slots[starts[i].slots[0]].clique);
            }
        }
    }
}

TEST(PlacementProperty, AgreesWithExhaustiveSearchOnWhatFitsAndWhatIsFastest) {
    for (unsigned seed = 0; seed < 1000; ++seed) {
        SCOPED_TRACE(seed);
        Dice dice(seed);
        Cluster cluster = with_cliques(dice, dice.with_topology(dice.cluster(3, 4)));
        for (Node& node : cluster.nodes) node.ram_bytes = dice.between(1, 8);
        const SpeedModel model{cluster, dice.scores(cluster),
                               Interconnect(cluster, {{node_level, 3}, {network_level + 1, 20}})};
        FreeSlots free(cluster);
        Slots left;
        for (const SlotId slot : cluster.slots.ids()) {
            if (dice.one_in(4)) {
                free.take({slot});
            } else {
                left.push_back(slot);
            }
        }
        Demand demand = some_demand(dice);
        demand.ram_per_slot = dice.one_in(2) ? 0 : 2;

        std::vector<Slots> all = every_set(cluster, left, demand);
        std::erase_if(
            all, [&](const Slots& set) { return !free.ram().covers(set, demand.ram_per_slot); });

        ASSERT_EQ(pack(free, demand).has_value(), !all.empty());
        EXPECT_DOUBLE_EQ(
            least_slowdown(model,
                           model.fastest_sets(sensitive, demand, free.in(demand.pool), free.ram())),
            least_slowdown(model, all));
    }
}

/// The best sum of (least slowdown alone) / (slowdown) that a sensitive pair of jobs can reach.
double best_for_pair(const SpeedModel& model, const std::vector<Slots>& firsts,
                     const std::vector<Slots>& seconds) {
    const double first_alone = least_slowdown(model, firsts);
    const double second_alone = least_slowdown(model, seconds);
    double best = 0;
    for (const Slots& first : firsts) {
        for (const Slots& second : seconds) {
            if (std::ranges::find_first_of(first, second) != first.end()) continue;
            best = std::max(best, first_alone / model.slowdown(sensitivity, first) +
                                      second_alone / model.slowdown(sensitivity, second));
        }
    }
    return best;
}

TEST(PlacementProperty, JobsPlacedTogetherComeCloseToTheExhaustiveBest) {
    const Cluster cluster = cluster_of({4, 4});
    const Slots all = slots({0, 1, 2, 3, 4, 5, 6, 7});
    constexpr unsigned cases = 200;
    double sum = 0;
    for (unsigned seed = 0; seed < cases; ++seed) {
        Dice dice(seed);
        const SpeedModel model{cluster, dice.scores(cluster)};
        const std::vector jobs{job(1 + dice.below(4)), job(1 + dice.below(4))};
        const auto firsts = every_set(cluster, all, jobs[0].demand);
        const auto seconds = every_set(cluster, all, jobs[1].demand);

        const auto starts = place(model, jobs);

        const double reached = least_slowdown(model, firsts) / starts[0].slowdown +
                               least_slowdown(model, seconds) / starts[1].slowdown;
        const double share = reached / best_for_pair(model, firsts, seconds);
        EXPECT_GT(share, 0.9) << "seed " << seed;
        sum += share;
    }
    EXPECT_GT(sum / cases, 0.995);
}

}  // namespace
}  // namespace berth::testing
