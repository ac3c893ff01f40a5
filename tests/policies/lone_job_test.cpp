#include "policies/cluster/lone_job.hpp"

#include <gtest/gtest.h>

namespace berth {
namespace {

IdVector<WorkerId, Inventory> nodes_of_four_cores(int count) {
    IdVector<WorkerId, Inventory> workers;
    for (int node = 0; node < count; ++node) {
        workers.add({.node = std::to_string(node), .cores = {{0}, {1}, {2}, {3}}});
    }
    return workers;
}

TEST(LoneJob, IsSpreadOverAsManyNodesAsDivideItsRanks) {
    EXPECT_EQ(cpu_slots_for({.groups = 1}, nodes_of_four_cores(3)), 1);
    EXPECT_EQ(cpu_slots_for({.groups = 6}, nodes_of_four_cores(3)), 2);
    EXPECT_EQ(cpu_slots_for({.groups = 8}, nodes_of_four_cores(3)), 4);
    EXPECT_EQ(cpu_slots_for({.groups = 2, .slots_per_group = 3}, nodes_of_four_cores(3)), 3);
}

TEST(LoneJob, GetsNoMoreSlotsThanANodeHasCores) {
    EXPECT_EQ(cpu_slots_for({.groups = 5}, nodes_of_four_cores(3)), std::nullopt);
}

TEST(LoneJob, LeavesNodesWithGpusOutOfTheCount) {
    IdVector<WorkerId, Inventory> workers = nodes_of_four_cores(2);
    workers[WorkerId{}].gpus.emplace_back();

    EXPECT_EQ(cpu_slots_for({.groups = 4}, workers), 4);
}

}  // namespace
}  // namespace berth
