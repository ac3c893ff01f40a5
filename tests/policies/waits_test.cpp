// The scheduler's reasons for each wait, and its use of ids that last for a whole run.

#include <gmock/gmock.h>

#include "policies/scheduling/scheduler.hpp"
#include "policies/simulation/simulator.hpp"
#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr std::size_t all_waits = 100;
constexpr JobId job0{0};
constexpr JobId job1{1};
constexpr JobId job2{2};
constexpr JobId job3{3};

class Queue {
public:
    explicit Queue(const std::vector<int>& nodes, Policy policy = {})
        : cluster_(cluster_of(nodes)),
          scheduler_({cluster_, scores_of(std::vector(cluster_.slots.size(), 1.0))},
                     std::move(policy)) {}

    void step(Time now, std::vector<Event> events = {}) {
        actions_ = scheduler_.step(now, std::move(events));
    }
    void submit(Time now, std::vector<JobRequest> jobs) { step(now, {Submitted{std::move(jobs)}}); }
    [[nodiscard]] std::vector<Wait> waits(std::size_t most = all_waits) {
        return scheduler_.waits(most);
    }

    template <typename Kind>
    [[nodiscard]] std::vector<Kind> did() const {
        std::vector<Kind> found;
        for (const Action& action : actions_) {
            if (const auto* one = std::get_if<Kind>(&action)) found.push_back(*one);
        }
        return found;
    }

private:
    Cluster cluster_;
    Scheduler scheduler_;
    std::vector<Action> actions_;
};

auto preempts_at(JobId job, JobId other, Time time) {
    return FieldsAre(job, WaitReason::preempts, other, DoubleNear(time, 1e-6), 0);
}

TEST(Waits, AJobPreemptsOnceTheOtherHasHadItsTurnAndThenAwaitsItsGrace) {
    Queue queue({1});
    queue.submit(0, {{.grace = 20, .checkpoints = true}});
    queue.submit(7, {{.priority = 1}});
    const std::vector<Wait> stated = queue.waits();
    ASSERT_THAT(stated, ElementsAre(preempts_at(job1, job0, 240)));
    queue.step(100);
    EXPECT_EQ(queue.waits(), stated);

    queue.step(stated[0].until);

    EXPECT_EQ(queue.did<StopAttempt>().at(0).cause, StopCause::preempted);
    EXPECT_THAT(queue.waits(),
                ElementsAre(Wait{job1, WaitReason::handover, job0, stated[0].until + 20}));
}

TEST(Waits, EachUrgentJobNamesItsOwnVictim) {
    Queue queue({2});
    queue.submit(0, {{.checkpoints = true}});
    queue.submit(50, {{.checkpoints = true}});
    queue.submit(60, {{.priority = 1}, {.priority = 1}, {.priority = 1}});

    EXPECT_THAT(queue.waits(),
                ElementsAre(preempts_at(job2, job0, 240), preempts_at(job3, job1, 290),
                            Wait{JobId{4}, WaitReason::slots_busy}));
}

TEST(Waits, AWideJobPreemptsOnlyWhenAllItsVictimsHaveHadTheirTurns) {
    Queue queue({2});
    queue.submit(0, {{.checkpoints = true}});
    queue.submit(50, {{.checkpoints = true}});
    queue.submit(60, {{.demand = {2}, .priority = 1}});

    EXPECT_THAT(queue.waits(), ElementsAre(preempts_at(job2, job0, 290)));
}

TEST(Waits, NoPreemptionIsStatedOfAJobThatTimesOutFirst) {
    Queue queue({1});
    queue.submit(0, {{.timeout = 100, .checkpoints = true}});
    queue.submit(7, {{.priority = 1}});

    EXPECT_THAT(queue.waits(), ElementsAre(Wait{job1, WaitReason::slots_busy, {}, 100}));
}

TEST(Waits, AReservationNamesItsJobAndItsStart) {
    Queue queue({4}, {.order = order_named("backfill")});
    queue.submit(0, {{.demand = {2}, .estimate = 100}, {.demand = {4}}, {.estimate = 500}});

    EXPECT_THAT(queue.waits(), ElementsAre(Wait{job1, WaitReason::slots_busy, {}, 100, 2},
                                           Wait{job2, WaitReason::reserved, job1, 100, 2}));
}

TEST(Waits, TheFirstJobHasAnExpectedStartUntilTheEstimateIsOutrun) {
    Queue queue({1});
    queue.submit(0.3, {{.estimate = 100}, {.estimate = 9}});
    queue.submit(33.7, {{.estimate = 1}});
    EXPECT_THAT(queue.waits(), ElementsAre(Wait{job1, WaitReason::slots_busy, {}, 100},
                                           Wait{job2, WaitReason::slots_busy}));

    queue.step(150);
    EXPECT_EQ(queue.waits().at(0).until, never);
    queue.step(160, {Cancelled{job2}});
    EXPECT_THAT(queue.waits(), ElementsAre(Wait{job1, WaitReason::slots_busy}));
}

TEST(Waits, NothingPassesABlockedJobUnderAStrictOrder) {
    Queue queue({2}, {.order = order_named("fifo")});
    queue.submit(0, {{}, {.demand = {2}}, {}});

    EXPECT_THAT(queue.waits(), ElementsAre(Wait{job1, WaitReason::slots_busy, {}, never, 1},
                                           Wait{job2, WaitReason::behind, job1, never, 1}));
}

TEST(Waits, EnoughSlotsMayBeFreeInTheWrongShape) {
    Queue queue({4, 2}, {.placement = placement_named("packed-sticky")});
    queue.submit(0, {{}, {.demand = {3}}, {.demand = {2, Shape::even, {}, 2}}});

    EXPECT_THAT(queue.waits(), ElementsAre(Wait{job2, WaitReason::shape, {}, never, 2}));
}

TEST(Waits, ARetryWaitsForTheSlotThatRestsAfterItsFailure) {
    Queue queue({2});
    queue.submit(0, {{.retries = 1}, {}});

    queue.step(5, {RankExited{job0, {.code = 1, .time = 5}}});

    EXPECT_THAT(queue.waits(), ElementsAre(Wait{job0, WaitReason::resting, {}, 15}));
    queue.step(15);
    EXPECT_EQ(queue.did<StartAttempt>().at(0).job, job0);
}

TEST(Waits, HoldsTheTimeLimitAndLostSlotsAreAnnouncedAndListedLast) {
    Queue queue({2}, {.ends_at = 1000});
    const Wait held{job0, WaitReason::held, {}, 65};
    const Wait too_long{job1, WaitReason::out_of_time};
    const Wait too_wide{job2, WaitReason::slots_lost};

    queue.step(5, {SlotsLost{slots({1})},
                   Submitted{{{.hold = 60}, {.estimate = 5000}, {.demand = {2}}, {}, {}}}});

    EXPECT_THAT(queue.did<JobWaits>(),
                ElementsAre(FieldsAre(held), FieldsAre(too_wide), FieldsAre(too_long)));
    EXPECT_THAT(queue.waits(),
                ElementsAre(Wait{JobId{4}, WaitReason::slots_busy}, held, too_long, too_wide));
    queue.step(6, {Cancelled{job0}, Cancelled{job1}, Cancelled{JobId{4}}});
    EXPECT_THAT(queue.waits(), ElementsAre(too_wide));
}

TEST(Waits, OnlyTheNearestAreListedAndNoneThatAwaitsAnotherJob) {
    Queue queue({1});
    std::vector<JobRequest> jobs(1000);
    jobs[1].after = {JobRange::only(job0)};
    jobs[0].priority = 2;
    jobs[700].priority = 1;
    queue.submit(0, std::move(jobs));

    EXPECT_THAT(queue.waits(2), ElementsAre(Wait{JobId{700}, WaitReason::slots_busy},
                                            Wait{job2, WaitReason::slots_busy}));
    EXPECT_THAT(queue.waits(5000), SizeIs(998));
    queue.step(1, {Interrupted{}});
    EXPECT_THAT(queue.waits(), IsEmpty());
}

/// The same jobs as a resumed run may number them: with a placeholder before each, their kinds
/// reversed, and a range for each job that they wait for.
std::vector<SimulatedJob> scattered(const std::vector<SimulatedJob>& jobs, std::size_t kinds) {
    std::vector<SimulatedJob> spread;
    for (SimulatedJob job : jobs) {
        job.request.kind = id_at<KindId>(kinds - 1 - index_of(job.request.kind));
        for (const JobRange range : std::exchange(job.request.after, {})) {
            for (const JobId earlier : range) {
                job.request.after.emplace_back(
                    JobRange::only(id_at<JobId>(2 * index_of(earlier) + 1)));
            }
        }
        spread.push_back({{.past = {.outcome = JobState::cancelled}}, job.submit, job.work});
        spread.push_back(std::move(job));
    }
    return spread;
}

TEST(LastingIds, PlaceholdersAndScatteredSweepsChangeNoDecision) {
    constexpr std::size_t kinds = 3;
    constexpr std::size_t sweep = 8;
    Dice dice(3);
    const Cluster cluster = cluster_of({3, 3});
    const SpeedModel model{cluster, dice.scores(cluster)};
    std::vector<SimulatedJob> jobs;
    for (std::size_t i = 0; i < kinds * sweep; ++i) {
        const Seconds work = dice.real(10, 500);
        jobs.push_back({{.demand = {1 + dice.below(3), Shape::any},
                         .job_class = dice.one_in(2) ? sensitive : insensitive,
                         .priority = 5,
                         .estimate = work,
                         .checkpoints = dice.one_in(2),
                         .kind = id_at<KindId>(i / sweep)},
                        i < 2 * sweep ? 0.0 : 100.0,
                        work});
        if (i / sweep == 1) jobs.back().request.after = {{0, sweep}};
    }

    for (const NamedOrder& order : queue_orders) {
        const Simulation simulation{
            model, model, {.order = order_named(order.name), .restart_cost = 2}};
        const std::vector<JobOutcome> plain = simulate(simulation, jobs);
        const std::vector<JobOutcome> resumed = simulate(simulation, scattered(jobs, kinds));

        for (std::size_t i = 0; i < jobs.size(); ++i) {
            EXPECT_EQ(resumed[2 * i].start, never);
            EXPECT_NE(plain[i].finish, never);
            EXPECT_EQ(resumed[2 * i + 1].finish, plain[i].finish) << order.name << ' ' << i;
        }
    }
}

}  // namespace
}  // namespace berth::testing
