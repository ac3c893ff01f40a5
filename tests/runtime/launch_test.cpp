#include <poll.h>

#include <string>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/text.hpp"
#include "runtime/jobs/launch_builder.hpp"
#include "runtime/transport/doorbell.hpp"

namespace berth::runtime {
namespace {

using ::testing::ElementsAre;

/// The entries of the launch's environment whose names start with `prefix`.
std::vector<std::string> entries_from(const Launch& launch, std::string_view prefix) {
    std::vector<std::string> entries;
    for (const std::string_view entry : split(launch.environment, {"\0", 1})) {
        if (entry.starts_with(prefix)) entries.emplace_back(entry);
    }
    return entries;
}

TEST(LaunchBuilder, LetsThePlansLastWordOnEachVariableWin) {
    LaunchBuilder builder({{"X_KEPT", "1"}, {"X_REMOVED", "2"}, {"X_REPLACED", "3"}});
    const RankPlan plan{
        .variables = {{"X_REPLACED", "4"}, {"X_NEW", "5"}, {"X_REMOVED"}, {"X_REPLACED", "6"}}};

    EXPECT_THAT(entries_from(builder.build(plan, {0}, 1), "X_"),
                ElementsAre("X_KEPT=1", "X_NEW=5", "X_REPLACED=6"));
}

TEST(LaunchBuilder, CarriesNothingOverFromOneTaskToTheNext) {
    LaunchBuilder builder({{"SLURM_NTASKS", "8"}, {"BERTH_SYSFS_ROOT", "/nowhere"}});

    const Launch first = builder.build({.keep_env = {"SLURM_*"}}, {0, 1}, 2);
    const Launch second = builder.build({}, {0, 1}, 2);
    const Launch third = builder.build({}, {0}, 1);

    EXPECT_THAT(entries_from(first, "SLURM_"), ElementsAre("SLURM_NTASKS=8"));
    EXPECT_THAT(entries_from(second, "SLURM_"), ElementsAre());
    EXPECT_THAT(entries_from(second, "OMP_"), ElementsAre("OMP_NUM_THREADS=2"));
    EXPECT_THAT(entries_from(third, "OMP_"), ElementsAre("OMP_NUM_THREADS=1"));
}

TEST(Doorbell, IsReadyFromARingUntilItIsCleared) {
    // On a thread of its own, as a doorbell blocks a signal.
    std::thread([] {
        const Doorbell doorbell;
        pollfd rung = doorbell.to_poll();
        EXPECT_EQ(poll(&rung, 1, 0), 0);

        Doorbell::ring(doorbell.address());
        EXPECT_EQ(poll(&rung, 1, 0), 1);

        doorbell.clear();
        EXPECT_EQ(poll(&rung, 1, 0), 0);
    }).join();
}

TEST(Doorbell, CannotRingAProcessOfAnotherHost) {
    std::thread([] {
        const Doorbell doorbell;
        DoorbellAddress elsewhere = doorbell.address();
        elsewhere.pid_space += " of another host";

        EXPECT_TRUE(doorbell.can_ring(doorbell.address()));
        EXPECT_FALSE(doorbell.can_ring(elsewhere));
    }).join();
}

}  // namespace
}  // namespace berth::runtime
