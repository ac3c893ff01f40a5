#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/status/job_wait.hpp"
#include "analysis/status/requeue.hpp"
#include "analysis/status/views.hpp"
#include "analysis/text/json.hpp"
#include "record/state/closing.hpp"

namespace berth::analysis {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

/// At time 100, "low-2" runs on the only slot, and "high" and then "last" are queued.
class StatusTest : public ::testing::Test {
protected:
    static constexpr JobId low{0};
    static constexpr JobId high{1};
    static constexpr JobId last{2};
    static constexpr Time now = 100;

    StatusTest() {
        for (const record::Row& row : std::vector<record::Row>{
                 record::RunRow{.start = 1}, record::SlotRow{}, record::PoolRow{},
                 record::JobRow{.job = low, .name = "low-2", .state = JobState::running},
                 record::JobRow{.job = high, .name = "high"},
                 record::JobRow{.job = last, .name = "last"}, record::AttemptRow{.start = 2},
                 record::PlacementRow{}}) {
            run.apply(row);
        }
    }

    [[nodiscard]] RunStatus status(bool is_live = true) const { return {run, is_live, now}; }
    [[nodiscard]] std::string why(JobId job, bool is_live = true) const {
        return wait_of(status(is_live), run.jobs[job]).text;
    }
    void end_leg(record::StopReason reason, std::string note) {
        run.apply(record::RunRow{.state = record::LegState::interrupted,
                                 .start = 1,
                                 .end = 50,
                                 .note = std::move(note),
                                 .stop_reason = reason});
        close_in_memory(run);
    }

    record::RunState run;
};

TEST_F(StatusTest, GivesTheSchedulersReasonWithItsJobAndTime) {
    run.apply(record::WaitRow{high, {}, WaitReason::preempts, 0, now + 233});

    const Json jobs = Json::parse(status_as_json(status(), "out", false))["jobs"];

    EXPECT_THAT(status_as_text(status(), "out", 10), HasSubstr("preempts low-2 in 3m53s"));
    EXPECT_EQ(jobs[1]["wait"].dump(),
              R"({"reason":"preempts","job":"low-2","until":333.0,"estimated":false})");
    EXPECT_EQ(jobs[2]["reason"], "it is behind others in the queue");
    EXPECT_TRUE(jobs[0]["wait"].is_null());
}

TEST_F(StatusTest, NamesTheTenantsOfASharedSlotAndForecastsThemSideBySide) {
    for (const JobId job : {low, high, last}) {
        record::JobRow row = run.jobs[job].row;
        row.state = job == last ? JobState::queued : JobState::running;
        row.slots = 1;
        row.fraction = 0.5;
        row.estimate = job == high ? 200 : 108;
        run.apply(row);
    }
    run.apply(record::AttemptRow{.job = high, .start = now});
    run.apply(record::PlacementRow{{high}});

    const Json slots = Json::parse(status_as_json(status(), "out", false))["slots"];

    EXPECT_EQ(slots[0]["tenants"].dump(), R"(["low-2","high"])");
    EXPECT_THAT(status_as_text(status(), "out", 10), HasSubstr("1 busy (1 shared), 0 idle"));
    EXPECT_THAT(status_as_text(status(), "out", 10), HasSubstr("low-2, high\n"));
    EXPECT_EQ(status().work_left.seconds, 200);  // "last" follows "low-2", beside "high"
}

TEST_F(StatusTest, SaysWhenATimeIsAnEstimate) {
    run.apply(record::WaitRow{high, {}, WaitReason::slots_busy, no_number, now + 30, 0});

    EXPECT_THAT(status_as_text(status(), "out", 10),
                HasSubstr("it needs 1 slot, and none is free; it may start in 30 s (estimated)"));
}

TEST_F(StatusTest, AJobInAfterAnyThatHasFailedIsNoLongerWaitedFor) {
    run.apply(record::DependencyRow{.job = last, .first = low, .last = high, .any_outcome = 1});
    record::JobRow failed = run.jobs[low].row;
    failed.state = JobState::failed;
    run.apply(failed);

    EXPECT_EQ(why(last), "it comes after \"" + run.jobs[high].row.name + '"');
}

TEST_F(StatusTest, AReasonLapsesWhenItIsWithdrawnOrItsLegEnds) {
    run.apply(record::DependencyRow{last, low, high});
    run.apply(record::WaitRow{high, {}, WaitReason::held, no_number, now + 5});
    EXPECT_EQ(why(high), "it is held for a cleaner grid for another 5 s");
    run.apply(record::WaitRow{high, {}, WaitReason::none});
    EXPECT_EQ(why(high), "it is in the queue");

    run.apply(record::WaitRow{high, {}, WaitReason::shape});
    close_in_memory(run);

    EXPECT_EQ(status(false).phase, Phase::killed);
    EXPECT_EQ(why(high, false), "it needs the run to be resumed");
    EXPECT_EQ(why(last, false), "it comes after \"low-2\" and 1 more");
}

TEST_F(StatusTest, RequeueingGoesByTheStopReasonAndNotItsWords) {
    const auto advice = [&] { return advice_on_requeueing(status(false), {}, 5, true); };

    end_leg(record::StopReason::signal, "the budget of");
    EXPECT_EQ(advice(), "yes: 3 jobs left.");
    end_leg(record::StopReason::budget, "Spent.");
    EXPECT_EQ(advice(), "no: Spent.");
}

TEST_F(StatusTest, TheClosingSummarySaysWhyItStoppedAndWhereTheCostsAre) {
    end_leg(record::StopReason::drain, "It was drained.");

    const std::string text = closing_summary(run, "out");

    EXPECT_THAT(text, StartsWith("out: interrupted after 49 s. It was drained.\n"));
    EXPECT_THAT(text, HasSubstr("0 of 3 ended, 2 queued, 1 interrupted"));
    EXPECT_THAT(text, HasSubstr("berth report out\n"));
}

}  // namespace
}  // namespace berth::analysis
