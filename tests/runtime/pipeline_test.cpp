// Random pipelines over several legs, against a plain reading of the rules.
#include <random>
#include <set>

#include <gmock/gmock.h>

#include "tests/support/virtual_run.hpp"

namespace berth::runtime {
namespace {

using namespace berth::testing;

/// Sweeps over the same seeds. Each waits for some earlier ones, whole or member by member.
std::vector<JobSpec> random_pipeline(std::mt19937& dice) {
    const std::vector<int> seeds{0, 1, 2};
    std::vector<JobSpec> jobs;
    for (int stage = 0; stage < 5; ++stage) {
        const auto link = [&](JobTemplate& job) {
            for (int earlier = 0; earlier < stage; ++earlier) {
                const std::string name = "s" + std::to_string(earlier);
                const std::vector<std::string> members{name + "-seed=0", name + "-seed=1",
                                                       name + "-seed=2"};
                switch (dice() % 8) {
                    case 0: job.after.push_back(name); break;
                    case 1: job.after_any.push_back(name); break;
                    case 2:
                        job.member_references.push_back({Relation::after_any, name, members});
                        break;
                    case 3:
                    case 4:
                        job.member_references.push_back({Relation::after, name, members});
                        break;
                    default: break;
                }
            }
        };
        for (std::uint32_t place = 0;
             JobSpec& job : sweep_named("s" + std::to_string(stage), seeds, link)) {
            job.place = place++;
            jobs.push_back(std::move(job));
        }
    }
    return jobs;
}

/// What the rules make of each leg, for jobs that are listed after those that they wait for.
class PlainRules {
public:
    explicit PlainRules(std::vector<JobSpec> jobs) : jobs_(std::move(jobs)) {}

    /// Returns the jobs that start.
    std::set<std::string> run_leg(const std::set<std::string>& failing, bool retries_failed) {
        std::set<std::string> started;
        std::set<std::string> changed;
        for (const JobSpec& job : jobs_) {
            bool is_blocked = false;
            bool is_stale = false;
            visit_inputs(job, [&](const std::string& input, Relation relation) {
                is_blocked |=
                    relation == Relation::after && states.at(input) != JobState::succeeded;
                is_stale |= changed.contains(input);
            });
            JobState& state = states[job.name];
            if (state == JobState::succeeded ? !is_stale
                                             : state == JobState::failed && !retries_failed) {
                continue;
            }
            if (!is_blocked || state == JobState::succeeded) changed.insert(job.name);
            if (!is_blocked) started.insert(job.name);
            const JobState ending =
                failing.contains(job.name) ? JobState::failed : JobState::succeeded;
            state = is_blocked ? JobState::skipped : ending;
        }
        return started;
    }

    void visit_inputs(const JobSpec& job,
                      const std::function<void(const std::string&, Relation)>& visit) const {
        job.visit_awaited([&](const std::string& name, Relation relation) {
            for (const JobSpec& other : jobs_) {
                if (other.name == name || other.job_template->name == name) {
                    visit(other.name, relation);
                }
            }
        });
    }

    std::map<std::string, JobState> states;

private:
    std::vector<JobSpec> jobs_;
};

void expect_each_to_start_after_its_inputs(const VirtualRun& run, const PlainRules& rules) {
    for (const JobSpec& job : run.spec.jobs) {
        for (const FakeTask& task : run.tasks_of(job.name)) {
            rules.visit_inputs(job, [&](const std::string& input, Relation /*relation*/) {
                for (const FakeTask& before : run.tasks_of(input)) {
                    EXPECT_LE(before.end, task.start);
                }
            });
        }
    }
}

TEST(Pipelines, EachLegRunsJustWhatTheRulesSayAndInOrder) {
    for (unsigned seed = 0; seed < 8; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 dice(seed);
        VirtualRun run({4});
        run.spec.jobs = random_pipeline(dice);
        PlainRules rules(run.spec.jobs);
        std::set<std::string> failing;
        for (const JobSpec& job : run.spec.jobs) {
            if (dice() % 5 == 0) failing.insert(job.name);
        }
        run.program = [&](const FakeTask& task) {
            return Behaviour{.exit_code = failing.contains(task.job) ? 1 : 0};
        };
        for (const bool retries_failed : {false, false, true}) {
            if (retries_failed) failing.clear();
            run.spec.resume.retries_failed = retries_failed;

            std::ignore = run.run_leg();

            EXPECT_THAT(run.starts(), ::testing::UnorderedElementsAreArray(
                                          rules.run_leg(failing, retries_failed)));
            EXPECT_EQ(run.outcomes(), rules.states);
            expect_each_to_start_after_its_inputs(run, rules);
        }
    }
}

TEST(Pipelines, AnInterruptedJobHasNotEndedButACancelledOneHas) {
    VirtualRun run;
    run.spec.jobs = {job_named("train"),
                     job_named("summary", [](JobTemplate& job) { job.after_any = {"train"}; })};
    run.program = [](const FakeTask& /*task*/) { return Behaviour{.runs_for = 100}; };
    run.command_at(10, {Stop{record::StopReason::drain, "it was asked to"}});
    std::ignore = run.run_leg();
    EXPECT_EQ(run.outcomes().at("summary"), JobState::queued);

    run.command_at(10, {Cancel{{JobId{0}}}});
    std::ignore = run.run_leg();
    EXPECT_THAT(run.starts(), ::testing::ElementsAre("train", "summary"));
    EXPECT_EQ(run.outcomes().at("summary"), JobState::succeeded);
}

}  // namespace
}  // namespace berth::runtime
