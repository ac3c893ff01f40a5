#include "workloads/model/trainer.hpp"

#include <atomic>
#include <cstdlib>

#include <gtest/gtest.h>

#include "workloads/model/random.hpp"

namespace {

std::atomic<std::size_t> allocations;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* operator new(std::size_t bytes) {
    ++allocations;
    return std::malloc(bytes);
}
void operator delete(void* memory) noexcept {
    std::free(memory);
}
void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
    std::free(memory);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace berth::workloads {
namespace {

TEST(Trainer, AllocatesNothingInAStepNotEvenAtAnEpochsEnd) {
    const Dataset data = generate_dataset(50, Split::train);
    const Widths widths{data.features, 8, 10};
    const Gang gang({}, Precision::fp32);
    const std::size_t at_first = allocations;
    Trainer trainer(gang, data,
                    {.widths = widths,
                     .batch = 16,
                     .parameters = initial_parameters(widths, 1),
                     .velocity = std::vector<float>(parameter_count(widths))});
    const std::size_t when_ready = allocations;

    for (int step = 0; step < 10; ++step) trainer.step(0.01F);

    EXPECT_GT(when_ready, at_first);
    EXPECT_EQ(allocations, when_ready);
}

TEST(Job, SharesCoverABatchInProportionToSpeedAndGrowByAtMostOneForASmallerOne) {
    Random random(1);
    for (int trial = 0; trial < 500; ++trial) {
        Job job{.size = 1 + random.below(9)};
        double total = 0;
        while (job.speeds.size() < job.size) {
            total += job.speeds.emplace_back(0.05 + random.fraction());
        }
        const std::size_t batch = 1 + random.below(60);
        std::size_t covered = 0;
        for (job.rank = 0; job.rank < job.size; ++job.rank) {
            const Job::Share share = job.share_of(batch);
            EXPECT_EQ(share.first, std::exchange(covered, share.last));
            EXPECT_NEAR(static_cast<double>(share.size()),
                        static_cast<double>(batch) * job.speeds[job.rank] / total, 1);
            EXPECT_LE(job.share_of(random.below(batch)).size(), share.size() + 1);
        }
        EXPECT_EQ(covered, batch);
    }
}

}  // namespace
}  // namespace berth::workloads
