#include <memory>
#include <vector>

#include <gtest/gtest.h>

#include "workloads/profiler/step_finder.hpp"

namespace berth::workloads {
namespace {

TEST(Timeline, ATicketWhosePlaceWasReusedSpoilsNoOtherOperation) {
    const auto timeline = std::make_unique<Timeline>();
    const Timeline::Ticket stale = timeline->open(1, 1, 1);
    Timeline::Ticket last = stale;
    for (int i = 0; i < 8192; ++i) last = timeline->open(2, 1, 1);

    timeline->start_channel(last, 50);
    timeline->start_channel(stale, 10);

    EXPECT_FALSE(timeline->end_channel(stale, 20));
    EXPECT_FALSE(timeline->end_channel(0, 20));
    EXPECT_EQ(timeline->end_channel(last, 70).value_or(Operation{}).start, 50);
    EXPECT_FALSE(timeline->end_channel(last, 80));
}

class Program {
public:
    /// Each operation takes 10 ns, after 90 ns of other work.
    void repeat(int steps, const std::vector<std::size_t>& counts) {
        for (int step = 0; step < steps; ++step) {
            for (const std::size_t count : counts) {
                clock_ += 100;
                if (const auto found = finder_.add({count, count, clock_ - 10, clock_})) {
                    last = *found;
                }
            }
        }
    }

    FoundStep last;

private:
    StepFinder finder_;
    Nanoseconds clock_ = 0;
};

TEST(StepFinder, KeepsItsStepThroughLoggingAndEpochsAndFollowsAProgramThatMovesOn) {
    Program program;
    program.repeat(5, {1});
    for (int epoch = 0; epoch < 6; ++epoch) {
        for (int log = 0; log < 20; ++log) {
            program.repeat(1, {1});
            program.repeat(10, {500'000, 500'000, 500'000, 70'000, 80'000});
        }
        EXPECT_EQ(program.last.length, 500);
        EXPECT_EQ(program.last.in_collectives, 50);
        program.repeat(1, {60'000});
    }

    program.repeat(1500, {9000, 8000});

    EXPECT_EQ(program.last.length, 200);
}

TEST(StepFinder, DoesNotTakeAnEpochsMetricForTheStep) {
    Program program;
    for (int epoch = 0; epoch < 6; ++epoch) {
        program.repeat(1, {1000});
        program.repeat(100, {535'818});
    }
    EXPECT_EQ(program.last.length, 100);
}

TEST(StepFinder, FindsAStepOfThousandsOfOperations) {
    Program program;
    std::vector<std::size_t> step(3000, 4'000'000);
    step.push_back(30'000'000);
    program.repeat(30, step);
    EXPECT_EQ(program.last.length, 300'100);
}

TEST(Timeline, AnOperationThatUsesFewerChannelsThanItAnnouncedStillEnds) {
    const auto timeline = std::make_unique<Timeline>();
    const Timeline::Ticket first = timeline->open(1, 1, 4);
    const Timeline::Ticket second = timeline->open(2, 1, 4);
    EXPECT_FALSE(timeline->start_channel(first, 10));
    EXPECT_FALSE(timeline->end_channel(first, 20));
    EXPECT_FALSE(timeline->start_channel(first, 11));
    EXPECT_FALSE(timeline->end_channel(first, 25));

    EXPECT_EQ(timeline->start_channel(second, 30).value_or(Operation{}).end, 25);
}

TEST(StepFinder, CountsOverlappingOperationsOnce) {
    StepFinder finder;
    FoundStep last;
    for (Nanoseconds start = 0; start < 1000; start += 100) {
        last = finder.add({1, 1, start, start + 30}).value_or(last);
        last = finder.add({2, 1, start + 10, start + 40}).value_or(last);
    }
    EXPECT_EQ(last.length, 100);
    EXPECT_EQ(last.in_collectives, 40);
}

}  // namespace
}  // namespace berth::workloads
