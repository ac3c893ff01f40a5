// Services on fake workers and a fake front end, in virtual time.
#include "runtime/engine/serving/service.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/services.hpp"
#include "tests/support/virtual_run.hpp"

namespace berth::runtime::service_test {
namespace {

using namespace berth::testing;

using record::StopReason;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// What a test sets for a service's front end and its clients, and what it sees of them.
struct FrontEndScript {
    std::vector<double> call_ms;  ///< One for each variant.
    Seconds loads_in = 2;
    Seconds retires_in = 1;
    Seconds closes_in = 0.5;
    std::function<int(Seconds elapsed)> requests_a_second = [](Seconds) { return 1; };

    std::vector<FrontEndEvent> events;           ///< A test may add its own.
    std::map<ConnectionId, std::size_t> in_use;  ///< With their variants.
    Routing routing;
    Seconds opened_at = never;
    Seconds closed_at = never;

    /// From the opening to the closing: how many replicas of each variant took calls, and since
    /// when.
    std::vector<std::vector<int>> fleets;
    std::vector<Seconds> fleet_times;
    bool was_empty_unannounced = false;  ///< No replica took calls, and no switch was on.
};

class FakeFrontEnd final : public FrontEnd {
public:
    FakeFrontEnd(ServiceSetting setting, FakeWorkers& workers, FrontEndScript& script)
        : setting_(std::move(setting)), meter_(setting_), workers_(&workers), script_(&script) {
        send_requests();
    }

    [[nodiscard]] int port() const override { return 8000; }
    void attach(Endpoint endpoint) override {
        const ConnectionId connection = endpoint.connection;
        const SharedLatencyModel model = linear_model(script_->call_ms[endpoint.variant]);
        variants_[connection] = endpoint.variant;
        // As with the real one, the event may be on its way when the replica is detached.
        send_after(script_->loads_in, Profiled{.connection = connection, .models = {model}});
    }
    void use(ConnectionId connection, std::size_t /*sharing*/) override {
        script_->in_use[connection] = variants_.at(connection);
        observe();
    }
    void retire(ConnectionId connection) override {
        script_->in_use.erase(connection);
        observe();
        send_after(script_->retires_in, ConnectionRetired{connection});
    }
    void detach(ConnectionId connection) override {
        variants_.erase(connection);
        script_->in_use.erase(connection);
        observe();
    }
    void follow(Routing routing) override {
        script_->routing = std::move(routing);
        if (script_->routing.is_open) {
            script_->opened_at = std::min(script_->opened_at, workers_->elapsed());
        }
        observe();
    }
    void close() override {
        script_->closed_at = workers_->elapsed();
        send_after(script_->closes_in, FrontEndClosed{});
    }
    void stop() override {}
    [[nodiscard]] std::vector<FrontEndEvent> take_events() override {
        return std::exchange(script_->events, {});
    }
    [[nodiscard]] TrafficMeter& meter() override { return meter_; }

private:
    [[nodiscard]] bool is_open() const {
        return script_->routing.is_open && script_->closed_at == never;
    }

    void send_after(Seconds delay, const FrontEndEvent& event) {
        workers_->after(delay, [this, event] { script_->events.push_back(event); });
    }

    // NOLINTNEXTLINE(misc-no-recursion): it only puts itself on the agenda.
    void send_requests() {
        workers_->after(0.1, [this] {
            if (is_open()) tenths_due_ += script_->requests_a_second(workers_->elapsed());
            for (; tenths_due_ >= 10; tenths_due_ -= 10) {
                meter_.note_arrival(1);
                if (!script_->in_use.empty()) {
                    meter_.note_answer(script_->in_use.begin()->second, 1, 0.1);
                }
            }
            send_requests();
        });
    }

    void observe() {
        if (!is_open()) return;
        std::vector<int> fleet(setting_.variants.size());
        for (const auto& [connection, variant] : script_->in_use) ++fleet[variant];
        script_->was_empty_unannounced |= script_->in_use.empty() && !script_->routing.is_switching;
        if (!script_->fleets.empty() && script_->fleets.back() == fleet) return;
        script_->fleets.push_back(std::move(fleet));
        script_->fleet_times.push_back(workers_->elapsed());
    }

    ServiceSetting setting_;
    TrafficMeter meter_;
    FakeWorkers* workers_;
    FrontEndScript* script_;
    std::map<ConnectionId, std::size_t> variants_;
    int tenths_due_ = 0;  ///< Requests that are due, in tenths.
};

const Behaviour standing{.runs_for = hour};

/// A variant "large" whose replicas take ten requests a second each. The service lasts 20 s.
class VirtualService : public VirtualRun {
public:
    explicit VirtualService(const std::vector<int>& slots_per_node = {2})
        : VirtualRun(slots_per_node) {
        spec.command = record::RunKind::serve;
        spec.make_controller = [this](const ControllerContext& context) {
            return std::make_unique<Service>(service, context, [this](const ServiceSetting& given) {
                return std::make_unique<FakeFrontEnd>(given, *workers, front_end);
            });
        };
        program = [](const FakeTask& /*task*/) { return standing; };
        add_variant("large", 100, 0.9);
    }

    void add_variant(const std::string& name, double call_ms, double accuracy,
                     const std::vector<std::string>& after = {}) {
        const SharedTemplate replica = template_of(name, [&](JobTemplate& job) {
            job.is_replica = job.needs.request.is_standing = true;
            job.needs.request.priority = 1000;
            job.needs.request.grace = 5;
            job.after = after;
        });
        service.tables.push_back({replica, {service.tables.size()}});
        service.setting.variants.push_back(name);
        service.accuracies.push_back(accuracy);
        spec.open_templates.push_back(replica);
        front_end.call_ms.push_back(call_ms);
    }

    /// The grid turns dirty after 30 s, and the service then prefers its second variant.
    void plan_a_switch() {
        add_variant("small", 5, 0.88);
        use_grid(30, {1, 900, 900, 900});
        service.goal.weight = 0.9;
        service.expected_load = 5;
        service.duration = 40;
        front_end.requests_a_second = [](Seconds) { return 5; };
    }

    void at(Seconds elapsed, const std::function<void(FakeWorkers&)>& action) {
        before_next_leg = [=, earlier = before_next_leg](FakeWorkers& fake) {
            if (earlier) earlier(fake);
            fake.after(elapsed, [&fake, action] { action(fake); });
        };
    }
    void send_at(Seconds elapsed, const FrontEndEvent& event) {
        at(elapsed, [this, event](FakeWorkers& /*fake*/) { front_end.events.push_back(event); });
    }

    [[nodiscard]] std::string failure() const {
        return state().service.value_or(record::ServiceRow{}).failure;
    }

    ServiceSpec service{.setting = {.name = "m", .rules = rules_of("berth", 1000)},
                        .expected_load = 1,
                        .duration = 20,
                        .simulated_requests = 300};
    FrontEndScript front_end;
};

auto fleets_are(const std::vector<std::vector<int>>& fleets) {
    return ::testing::ElementsAreArray(fleets);
}

TEST(Service, OpensWhenItsReplicaIsReadyAndStopsItOnlyOnceTheLastRequestIsAnswered) {
    VirtualService run;
    bool had_address = false;
    run.at(10, [&](FakeWorkers&) { had_address = exists(run.folder.address()); });

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_NEAR(run.front_end.opened_at, 2, 2 * one_tick);
    EXPECT_NEAR(run.front_end.closed_at - run.front_end.opened_at, 20, one_tick);
    EXPECT_NEAR(run.tasks_of("serve-large-0").at(0).end, run.front_end.closed_at + 0.55, 0.06);
    EXPECT_THAT(run.starts(), ElementsAre("serve-large-0"));
    EXPECT_TRUE(had_address);
    EXPECT_FALSE(exists(run.folder.address()));
}

TEST(Service, AddsReplicasUnderLoadAndReleasesThemOnlyAfterTheQuietHasLasted) {
    VirtualService run({4});
    run.service.scale_down_after = 15;
    run.service.duration = 55;
    run.front_end.requests_a_second = [](Seconds now) { return now > 10 && now <= 25 ? 18 : 1; };

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);

    const FrontEndScript& seen = run.front_end;
    const auto peak =
        static_cast<std::size_t>(std::ranges::max_element(seen.fleets) - seen.fleets.begin());
    EXPECT_THAT(seen.fleets, fleets_are({{1}, {2}, {3}, {2}, {1}}));
    EXPECT_LT(seen.fleet_times.at(peak), 18);
    EXPECT_GT(seen.fleet_times.at(peak + 1), 22 + 15);
    EXPECT_THAT(run.notices, Not(HasSubstr("lost")));
}

TEST(Service, ScalingUpAgainRevivesTheJobsThatWereReleased) {
    VirtualService run;
    run.service.scale_down_after = 5;
    run.service.duration = 45;
    run.front_end.requests_a_second = [](Seconds now) { return now < 10 || now > 30 ? 11 : 1; };

    std::ignore = run.run_leg();

    EXPECT_THAT(run.starts(), ElementsAre("serve-large-0", "serve-large-1", "serve-large-1"));
}

TEST(Service, OnADirtyGridTheSmallVariantIsReadyBeforeTheLargeOneLeaves) {
    VirtualService run;
    run.plan_a_switch();

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.front_end.fleets.back(), ElementsAre(0, 1));
    EXPECT_THAT(run.front_end.fleets.end()[-2], ElementsAre(1, 1));
    EXPECT_NEAR(run.front_end.fleet_times.back(), 32.4, 0.4);
    const record::FullHistory history = run.state().history.value_or(record::FullHistory{});
    EXPECT_EQ(history.mixes.size(), 4);
    for (const record::MixRow& mix : history.mixes) {
        EXPECT_EQ(mix.share == 1, (mix.variant == "large") == (mix.intensity == 1));
    }
}

TEST(Service, WithNoFreeSlotTheOldReplicaMakesRoomWhileRequestsWait) {
    VirtualService run({1});
    run.plan_a_switch();

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);

    const FrontEndScript& seen = run.front_end;
    ASSERT_THAT(seen.fleets, fleets_are({{1, 0}, {0, 0}, {0, 1}}));
    EXPECT_FALSE(seen.was_empty_unannounced);
    EXPECT_FALSE(seen.routing.is_switching);
    EXPECT_NEAR(seen.fleet_times[2] - seen.fleet_times[1], seen.retires_in + seen.loads_in,
                2 * one_tick);
    EXPECT_EQ(run.tasks_of("serve-small-0").back().start, run.tasks_of("serve-large-0").back().end);
}

TEST(Service, AReplicaThatDiesWhileItRetiresIsNeitherWarnedOfNorReplaced) {
    VirtualService run({1});
    run.plan_a_switch();
    run.front_end.retires_in = 5;
    run.program = [&run](const FakeTask& task) {
        const Seconds left = task.job == "serve-large-0" ? 32 - run.workers->elapsed() : hour;
        return Behaviour{.runs_for = left, .exit_code = 1};
    };

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.front_end.fleets, fleets_are({{1, 0}, {0, 0}, {0, 1}}));
    EXPECT_NEAR(run.tasks_of("serve-small-0").back().start, 32, 1e-3);
    EXPECT_THAT(run.notices, Not(HasSubstr("lost")));
}

TEST(Service, AReplicaThatDiesWhileItStartsIsTriedAgainAfterAPause) {
    VirtualService run;
    run.program = [](const FakeTask& task) {
        return task.attempt == 0 ? Behaviour{.runs_for = 0.5, .exit_code = 1} : standing;
    };

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_NEAR(run.tasks_of("serve-large-0").at(1).start, 1.5, 0.03);
    // The first attempt's profile, which comes at 2 s, is not taken for the second's.
    EXPECT_NEAR(run.front_end.opened_at, 3.6, 2 * one_tick);
}

TEST(Service, AVariantThatNeverStartsEndsTheServiceWithItsLastError) {
    VirtualService run;
    run.program = [](const FakeTask& /*task*/) {
        return Behaviour{.exit_code = 3, .last_errors = "no weights"};
    };

    EXPECT_EQ(run.run_leg().outcome, Outcome::failed);
    EXPECT_EQ(run.starts().size(), 2);
    EXPECT_THAT(run.failure(), HasSubstr("does not start on cpu-1: no weights"));
}

TEST(Service, ReplicasThatDoNotStartBesideOneThatServesAreTriedOnlyEveryHalfMinute) {
    VirtualService run;
    run.service.duration = 50;
    run.front_end.requests_a_second = [](Seconds) { return 12; };
    run.program = [](const FakeTask& task) {
        return task.job == "serve-large-0" ? standing : Behaviour{.exit_code = 1};
    };

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    const std::vector<FakeTask> tries = run.tasks_of("serve-large-1");
    ASSERT_EQ(tries.size(), 3);
    EXPECT_NEAR(tries[2].start - tries[1].end, 30, one_tick);
}

TEST(Service, AReplicaThatDiesWhileItServesIsReplacedAtOnceAndItsLateEventsHarmNoOther) {
    VirtualService run;
    run.program = [](const FakeTask& task) {
        return task.attempt == 0 ? Behaviour{.runs_for = 10, .exit_code = 1} : standing;
    };
    run.send_at(15, ConnectionLost{ConnectionId{1}, "connection reset"});
    run.send_at(15, ConnectionRetired{ConnectionId{1}});
    run.send_at(15, LatencyCorrected{ConnectionId{1}, 0, linear_model(5000)});

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.notices, HasSubstr("replica serve-large-0 was lost"));
    EXPECT_NEAR(run.tasks_of("serve-large-0").at(1).start, 10, 1e-3);
    EXPECT_THAT(run.front_end.fleets, fleets_are({{1}, {0}, {1}}));
}

TEST(Service, AReplicaThatHangsIsReplacedAtOnceAndStoppedASecondLater) {
    VirtualService run;
    run.send_at(10, ConnectionLost{ConnectionId{1}, "it timed out"});

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_NEAR(run.tasks_of("serve-large-1").at(0).start, 10, one_tick);
    EXPECT_NEAR(run.tasks_of("serve-large-0").at(0).end, 11, 2 * one_tick);
    EXPECT_THAT(run.notices, HasSubstr("others take its requests: it timed out"));
}

TEST(Service, AReplicaOnALostSlotMovesToAnother) {
    VirtualService run({1, 1});
    run.at(10, [](FakeWorkers& fake) { fake.lose({fake.tasks().front().slot}, "its node died"); });

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    const std::vector<FakeTask> tasks = run.tasks_of("serve-large-0");
    ASSERT_EQ(tasks.size(), 2);
    EXPECT_NE(tasks[0].slot, tasks[1].slot);
    EXPECT_THAT(run.front_end.fleets, fleets_are({{1}, {0}, {1}}));
}

TEST(Service, AReplicaThatHasNoSlotLeftIsCancelledWhileItIsQueued) {
    VirtualService run({1, 1});
    run.service.expected_load = 12;
    run.at(10, [](FakeWorkers& fake) { fake.lose({fake.tasks().back().slot}, "its node died"); });
    JobState state_later = JobState::queued;
    run.at(15, [&](FakeWorkers&) { state_later = run.all<JobDropped>().at(0).job.state; });

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_EQ(state_later, JobState::cancelled);
    EXPECT_THAT(run.front_end.fleets, fleets_are({{2}, {1}}));
}

TEST(Service, WithEverySlotLostItStopsAndCanBeResumed) {
    VirtualService run({1});
    run.at(10, [](FakeWorkers& fake) { fake.lose({SlotId{0}}, "its node died"); });

    const LegResult result = run.run_leg();

    EXPECT_EQ(result.outcome, Outcome::stopped_early);
    EXPECT_EQ(result.stop.reason, StopReason::slots_lost);
}

TEST(Service, ASignalOrCancellingAllEndsItWellAndLosesNoReplica) {
    for (const Seconds time : {1.0, 10.0}) {
        for (const bool is_signal : {true, false}) {
            VirtualService run;
            if (is_signal) {
                run.at(time, [](FakeWorkers& fake) { fake.send_after(0, Signalled{}); });
            } else {
                run.request_at(time, {AllCancelled{}, Cancel{{JobId{0}}}});
            }

            EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
            EXPECT_NEAR(run.front_end.closed_at, time, one_tick);
            EXPECT_EQ(run.starts().size(), 1);
            EXPECT_THAT(run.notices, Not(HasSubstr("serve-large-0")));
        }
    }
}

TEST(Service, ADrainedOneIsResumedWithNewReplicasAsItsDryRunSays) {
    VirtualService run;
    run.request_at(10, {Stop{StopReason::drain, "it was asked to drain"}});
    const LegResult result = run.run_leg();
    EXPECT_EQ(result.outcome, Outcome::stopped_early);
    EXPECT_EQ(result.stop.reason, StopReason::drain);

    EXPECT_THAT(run.dry_run(), ElementsAre("serve-large-1"));
    run.front_end = {.call_ms = run.front_end.call_ms};
    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.starts(), ElementsAre("serve-large-1"));
}

TEST(Service, ItClosesASecondBeforeTheTimeLimitWouldStopItsReplicas) {
    VirtualService run;
    run.service.duration = never;
    run.time_limit = 30;  // less 3 s to finish and a grace of 5 s

    const LegResult result = run.run_leg();

    EXPECT_EQ(result.outcome, Outcome::stopped_early);
    EXPECT_EQ(result.stop.reason, StopReason::time_limit);
    EXPECT_NEAR(run.front_end.closed_at, 21, one_tick);
    EXPECT_LT(run.workers->elapsed(), 22);
}

TEST(Service, ItWaitsForTheJobThatMakesItsModelAndEndsIfThatFails) {
    for (const int exit_code : {0, 1}) {
        VirtualService run;
        run.spec.jobs = {job_named("fit")};
        run.add_variant("fitted", 100, 0.8, {"fit"});
        run.program = [=](const FakeTask& task) {
            return task.job == "fit" ? Behaviour{.runs_for = 5, .exit_code = exit_code} : standing;
        };

        EXPECT_EQ(run.run_leg().outcome, exit_code == 0 ? Outcome::succeeded : Outcome::failed);
        if (exit_code == 0) {
            EXPECT_NEAR(run.tasks_of("serve-fitted-0").at(0).start, 5, 1e-3);
        } else {
            EXPECT_THAT(run.tasks_of("serve-fitted-0"), IsEmpty());
            EXPECT_THAT(run.failure(), HasSubstr("needs job \"fit\""));
        }
    }
}

TEST(Service, ItsFirstReplicaGoesBeforeOtherJobsAndItsIdComesAfterTheirs) {
    VirtualService run({1});
    run.spec.jobs = {job_named("batch")};
    run.program = [](const FakeTask& task) { return task.job == "batch" ? Behaviour{} : standing; };

    EXPECT_EQ(run.run_leg().outcome, Outcome::succeeded);
    EXPECT_THAT(run.starts(), ElementsAre("serve-large-0", "batch"));
    const record::RunState state = run.state();
    EXPECT_FALSE(state.jobs[JobId{0}].is_replica);
    EXPECT_TRUE(state.jobs[JobId{1}].is_replica);
}

}  // namespace
}  // namespace berth::runtime::service_test
