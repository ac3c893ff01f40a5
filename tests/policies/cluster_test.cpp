#include <gmock/gmock.h>

#include "policies/cluster/layout.hpp"
#include "policies/cluster/survey.hpp"
#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

using ::testing::ElementsAre;

Inventory four_cores(std::string node, std::vector<Gpu> gpus = {}) {
    return {std::move(node), "cpu", {{0, 4}, {1, 5}, {2, 6}, {3, 7}}, std::move(gpus)};
}

Gpu gpu(std::uint64_t address, CpuList near) {
    const std::string number = std::to_string(address);
    return {.uuid = "GPU-" + number,
            .pci_address = address,
            .visible_as = number,
            .near_cpus = std::move(near)};
}

Cluster lay_out(std::vector<Inventory> workers, std::optional<int> slots_per_node = std::nullopt) {
    return lay_out_slots(IdVector<WorkerId, Inventory>(std::move(workers)), slots_per_node);
}

std::vector<double> scores_in(const Scores& scores, std::string_view name) {
    const auto& of = scores[find_class(scores, name).value_or(ClassId{99})].of;
    return {of.begin(), of.end()};
}

TEST(Layout, WithoutGpusEachWorkerIsASlotOfWholeCores) {
    const Cluster cluster = lay_out({four_cores("a"), four_cores("b"), four_cores("a")});

    ASSERT_EQ(cluster.slots.size(), 3);
    EXPECT_THAT(cluster.slots[SlotId{1}].cpus, ElementsAre(2, 3, 6, 7));
    EXPECT_EQ(cluster.slots[SlotId{1}].worker, WorkerId{2});
    EXPECT_EQ(cluster.label(SlotId{2}), "b:0");
}

TEST(Layout, MoreSlotsThanCoresShareThem) {
    const Cluster cluster = lay_out({four_cores("a")}, 8);

    EXPECT_THAT(cluster.slots[SlotId{1}].cpus, ElementsAre(0, 4));
    EXPECT_DOUBLE_EQ(cluster.slots[SlotId{1}].cpu_threads, 1);
}

TEST(Layout, AGpuIsOneSlotHoweverManyWorkersSeeItAndGetsTheCoresNearIt) {
    const Inventory node = four_cores("a", {gpu(1, {2, 3, 6, 7}), gpu(2, {0, 1, 4, 5})});

    for (const std::size_t workers : {1U, 2U, 5U}) {
        const Cluster cluster = lay_out(std::vector(workers, node));
        ASSERT_EQ(cluster.slots.size(), 2);
        EXPECT_THAT(cluster.slots[SlotId{0}].cpus, ElementsAre(2, 3, 6, 7));
        EXPECT_EQ(cluster.slots[SlotId{1}].worker, WorkerId{workers > 1 ? 1U : 0U});
    }
}

Inventory confined_to(std::string node, const std::vector<Gpu>& gpus) {
    Inventory inventory = four_cores(std::move(node), gpus);
    for (const Gpu& reachable : gpus) inventory.reachable_gpus.push_back(reachable.uuid);
    return inventory;
}

TEST(Layout, ACliqueHasOneVendorAndOneGroupOfEachNodesGpusThatSeeEachOther) {
    Gpu amd = gpu(6, {});
    amd.vendor = GpuVendor::amd;

    const Cluster cluster =
        lay_out({confined_to("a", {gpu(1, {}), gpu(2, {})}), confined_to("a", {gpu(3, {})}),
                 confined_to("b", {gpu(4, {})}), confined_to("b", {gpu(4, {}), gpu(5, {})}),
                 confined_to("c", {amd})});

    std::vector<std::size_t> cliques;
    for (const Slot& slot : cluster.slots) cliques.push_back(slot.clique);
    EXPECT_THAT(cliques, ElementsAre(0, 0, 1, 0, 0, 2));
}

TEST(Layout, ABindingThatOneWorkerKnowsToBeChosenIsKeptOnEveryNode) {
    Inventory near = four_cores("a");
    Inventory far = four_cores("b");
    far.bound_cores = {{1, 5}};
    EXPECT_EQ(lay_out({near, far}).slots[SlotId{1}].cores, 4);

    near.knows_binding_is_chosen = true;

    EXPECT_THAT(lay_out({near, far}).slots[SlotId{1}].cpus, ElementsAre(1, 5));
}

Cluster lay_out_for(const std::vector<Inventory>& workers, const std::vector<CpuJobs>& jobs) {
    return lay_out_slots(IdVector<WorkerId, Inventory>(workers), std::nullopt, jobs);
}

TEST(Layout, CpuJobsGetAQuarterOfAGpuNodesCoresUnlessANodeHasNoGpus) {
    const Inventory node = four_cores("a", {gpu(1, {}), gpu(2, {})});

    const Cluster cluster = lay_out_for({node}, {{.count = 100}});

    ASSERT_EQ(cluster.slots.size(), 3);
    EXPECT_THAT(cluster.slots[SlotId{0}].cpus, ElementsAre(0, 4));
    EXPECT_THAT(cluster.slots[SlotId{1}].cpus, ElementsAre(2, 3, 6, 7));
    EXPECT_THAT(cluster.slots[SlotId{2}].cpus, ElementsAre(1, 5));
    EXPECT_FALSE(cluster.slots[SlotId{2}].gpu);
    EXPECT_EQ(lay_out_for({node, four_cores("b")}, {{.count = 100}}).label(SlotId{2}), "b:0");
}

TEST(Layout, AWideCpuJobGetsWhatItNeedsAndNoThreadIsCountedTwice) {
    const Inventory node = four_cores("a", {gpu(1, {0, 4}), gpu(2, {1, 2, 5, 6})});
    for (const std::size_t ranks : {1U, 2U, 3U, 4U, 1000U}) {
        const Cluster cluster = lay_out_for({node}, {{.ranks = ranks}});

        EXPECT_EQ(cluster.slots.size(), 2 + std::min<std::size_t>(ranks, 4));
        double threads = 0;
        for (const Slot& slot : cluster.slots) {
            EXPECT_EQ(std::ssize(slot.cpus), 2 * std::max(1, slot.cores));
            threads += slot.cpu_threads;
        }
        EXPECT_LE(threads, 8);
    }
}

TEST(Layout, AnIslandIsWhatNvlinkJoinsOrElseANumaDomain) {
    Inventory node = four_cores("a", {gpu(1, {0}), gpu(2, {0}), gpu(3, {0}), gpu(4, {2})});
    node.numa_domains = {{0, 1, 4, 5}, {2, 3, 6, 7}};
    node.gpus[0].nvlink_peers = {"GPU-2"};
    node.gpus[1].nvlink_peers = {"GPU-1"};

    std::vector<int> islands;
    for (const Slot& slot : lay_out({node}).slots) islands.push_back(slot.island);

    EXPECT_THAT(islands, ElementsAre(0, 0, 1, 2));
}

TEST(Survey, MeasuresEachLevelOnPairsThatShareNoNode) {
    const Cluster cluster = cluster_of({2, 2, 1});
    const Interconnect interconnect(cluster);

    EXPECT_THAT(pairs_at(island_level, cluster, interconnect),
                ElementsAre(slots({0, 1}), slots({2, 3})));
    EXPECT_THAT(pairs_at(network_level, cluster, interconnect), ElementsAre(slots({0, 2})));
    EXPECT_EQ(
        link_costs_of({{island_level, {}, 90}, {island_level, {}, 110}, {network_level, {}, 20}}),
        (LinkCosts{{network_level, 5}}));
}

TEST(Survey, AnOutlierIsSlowForItsOwnDeviceAndBeyondItsNoise) {
    Profile profile{{"compute"}};
    const auto add = [&](const char* device, double score, double noise) {
        profile.rows.push_back({.scores = {score}, .noise = {noise}, .device = device});
    };
    for (const double score : {1.0, 1.01, 0.99, 1.4}) add("fast", score, 0.01);
    add("fast", 1.3, 0.5);
    for (const double score : {3.0, 3.1}) add("old", score, 0.01);

    const std::vector<Outlier> outliers = find_outliers(profile);

    ASSERT_EQ(outliers.size(), 1);
    EXPECT_EQ(outliers[0].slot, SlotId{3});
}

TEST(Scores, AreTimesOverTheMedianAndAFailedProbeGetsTheWorst) {
    const IdVector<SlotId, std::optional<ProbeRates>> rates(
        {ProbeRates{8, 1}, ProbeRates{4, 1}, ProbeRates{2, 1}, std::nullopt});

    const Scores scores = scores_from_probes(cluster_of({4}), rates);

    EXPECT_THAT(scores_in(scores, "compute"), ElementsAre(0.5, 1, 2, 2));
    EXPECT_THAT(scores_in(scores, "mixed"), ElementsAre(0.75, 1, 1.5, 1.5));
}

TEST(Profile, AUuidWinsOverNodeAndSlotAndNoRowIsUsedTwice) {
    const Cluster cluster = lay_out({four_cores("a", {gpu(1, {}), gpu(2, {})})});
    const Profile profile{{"compute"}, {{"a", 0, "GPU-2", {2}}}};

    const ProfileMatch match = match_profile(profile, cluster);

    EXPECT_EQ(match[SlotId{0}], nullptr);
    EXPECT_EQ(match[SlotId{1}], profile.rows.data());
}

TEST(Profile, ANodeGoesByItsShortNameOrItsPlace) {
    const Cluster cluster = lay_out({four_cores("Gpu7.example.org"), four_cores("gpu8")});
    const Profile profile{{"A"}, {{"1", 0, "", {3}}, {"gpu7", 0, "", {2}}, {"spare", 0, "", {9}}}};

    const Scores scores =
        scores_from_profile(profile, match_profile(profile, cluster), equal_scores(cluster));

    EXPECT_THAT(scores_in(scores, "A"), ElementsAre(2, 3));
    EXPECT_THAT(scores_in(scores, "compute"), ElementsAre(2, 3));
}

TEST(Profile, ASlotWithoutARowIsPutOnTheProfilesScale) {
    const Cluster cluster = cluster_of({2});
    const Profile profile{{"compute"}, {{"n0", 0, "", {3}}}};

    const Scores scores =
        scores_from_profile(profile, match_profile(profile, cluster), scores_of({1.0, 0.5}));

    EXPECT_THAT(scores_in(scores, "compute"), ElementsAre(3, 1.5));
}

}  // namespace
}  // namespace berth::testing
