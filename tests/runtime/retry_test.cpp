// Retrying jobs and keeping a leg open, on fake workers in virtual time.
#include "runtime/engine/retry.hpp"

#include <numeric>
#include <random>
#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/virtual_run.hpp"

namespace berth::runtime {
namespace {

using namespace berth::testing;

/// Retries those jobs at 1,000 s, by when all have ended.
void retry_later(VirtualRun& run, const std::vector<JobId>& asked) {
    run.spec.make_controller = [asked](const ControllerContext& context) {
        const Time due = context.now + 1000;
        const JobTable* jobs = &context.jobs;
        return std::make_unique<Script>([=, is_done = false](Time now, auto /*events*/) mutable {
            if (now < due) return Commands{StepAgain{due}};
            Commands commands;
            if (std::exchange(is_done, true)) return commands;
            for (const JobId job : jobs_to_revive(*jobs, asked)) commands.emplace_back(Revive{job});
            return commands;
        });
    };
}

std::vector<std::string> some_names_below(std::size_t number, std::mt19937& dice) {
    std::vector<std::string> names;
    for (std::size_t earlier = 0; earlier < number; ++earlier) {
        if (dice() % 5 == 0) names.push_back(std::to_string(earlier));
    }
    return names;
}

TEST(Retry, EndsAsIfThoseJobsHadNeverFailed) {
    constexpr std::size_t count = 12;
    for (unsigned seed = 0; seed < 10; ++seed) {
        std::mt19937 dice(seed);
        VirtualRun run;
        std::map<std::string, JobState> expected;
        std::set<std::string> flawed;
        std::vector<JobId> asked;
        for (std::size_t number = 0; number < count; ++number) {
            const std::string name = std::to_string(number);
            const std::vector<std::string> after = some_names_below(number, dice);
            const bool is_flawed = after.empty() && (number == 0 || dice() % 2 == 0);
            const bool is_retried = is_flawed && (number == 0 || dice() % 2 == 0);
            const bool is_blocked = std::ranges::any_of(
                after, [&](const auto& other) { return expected[other] != JobState::succeeded; });
            if (is_flawed) flawed.insert(name);
            if (is_retried) asked.push_back(id_at<JobId>(count - 1 - number));
            expected[name] = is_flawed && !is_retried ? JobState::failed : JobState::succeeded;
            if (is_blocked) expected[name] = JobState::skipped;
            // Each before those that it waits for, so that the order of ids is the wrong one.
            run.spec.jobs.insert(run.spec.jobs.begin(),
                                 job_named(name, [&](JobTemplate& job) { job.after = after; }));
        }
        run.program = [&](const FakeTask& task) {
            return Behaviour{.exit_code = flawed.contains(task.job) && task.attempt == 0 ? 1 : 0};
        };
        retry_later(run, asked);

        std::ignore = run.run_leg();

        EXPECT_EQ(run.outcomes(), expected) << "seed " << seed;
    }
}

TEST(Retry, AMendedSweepBlamesNoSlot) {
    VirtualRun run({4});
    std::vector<int> seeds(40);
    std::iota(seeds.begin(), seeds.end(), 0);
    run.spec.jobs = sweep_named("train", seeds);
    run.program = [](const FakeTask& task) {
        return Behaviour{.runs_for = 1.0 + static_cast<double>(index_of(task.slot)) * task.attempt,
                         .exit_code = task.attempt == 0 ? 1 : 0};
    };
    std::vector<JobId> all;
    for (const JobId job : JobRange{0, seeds.size()}) all.push_back(job);
    retry_later(run, all);

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.all<SlotsSetAside>(), ::testing::IsEmpty());
}

TEST(KeepOpen, AnEmptyLegLastsUntilJustBeforeItsTimeLimit) {
    VirtualRun run;
    run.spec.keep_open = KeepOpen{};
    run.time_limit = 200;

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_NEAR(run.workers->elapsed(), 185, 1);
}

}  // namespace
}  // namespace berth::runtime
