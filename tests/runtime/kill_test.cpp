// Kills a run after each of its rows in turn. Status, the report and a resume must then agree.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/costs/run_costs.hpp"
#include "analysis/status/run_status.hpp"
#include "record/storage/recorder.hpp"
#include "record/storage/run_watch.hpp"
#include "tests/support/virtual_run.hpp"

namespace berth::runtime {
namespace {

using namespace berth::testing;

/// Gangs, a sweep, dependencies, retries, a failure for good and a cancellation, of random lengths.
void plan_random_run(VirtualRun& run, unsigned seed) {
    Dice dice(seed);
    run.spec.jobs =
        sweep_named("train", {1, 2}, [](JobTemplate& job) { job.needs.request.retries = 1; });
    run.spec.jobs.push_back(job_named("gang", [](JobTemplate& job) { job.ranks = 2; }));
    run.spec.jobs.push_back(job_named("compare", [](JobTemplate& job) { job.after = {"train"}; }));
    run.spec.jobs.push_back(job_named("broken"));
    run.spec.jobs.push_back(job_named("never", [](JobTemplate& job) { job.after = {"broken"}; }));
    std::map<std::string, Seconds> lengths;
    for (const JobSpec& job : run.spec.jobs) lengths[job.name] = dice.real(0.2, 1.5);
    run.program = [lengths](const FakeTask& task) {
        const bool fails =
            task.job == "broken" || (task.job == "train-seed=2" && task.attempt == 0);
        return Behaviour{.runs_for = lengths.at(task.job),
                         .exit_code = fails ? 1 : 0,
                         .reports = {{0.1, {.step = 1, .seconds = 0.1}}}};
    };
}

using States = std::map<std::string, JobState>;

States as_status_says(const record::RunFolder& folder) {
    const record::RunWatch watch(folder);
    const analysis::RunStatus status(watch.state(), watch.is_live(), 0);
    States states;
    for (const record::JobHistory& job : status.run.jobs) states[job.row.name] = job.row.state;
    return states;
}

States as_the_report_says(const record::RunFolder& folder) {
    States states;
    const analysis::RunCosts costs = analysis::costs_of(record::RecordReader(folder.root));
    for (const analysis::JobSummary& job : costs.summary.jobs) states[job.job.name] = job.job.state;
    return states;
}

/// Leaves the folder as a kill does: the rows are in the journal, and the leg is never finished.
void leave_as_if_killed(const record::RunFolder& folder, std::span<const record::Row> rows) {
    record::Recorder recorder(folder);
    for (const record::Row& row : rows) recorder.add(row);
    ASSERT_TRUE(recorder.flush());
}

TEST(Kill, AfterAnyRowStatusTheReportAndAResumeAgreeAndNoJobIsLostOrRepeated) {
    for (const unsigned seed : {1U, 2U}) {
        VirtualRun whole;
        plan_random_run(whole, seed);
        if (seed == 2) whole.command_at(0.1, {Cancel{{JobId{2}}}});
        std::ignore = whole.run_leg();

        for (std::size_t kept = 1; kept <= whole.rows.size(); ++kept) {
            SCOPED_TRACE(::testing::Message() << "seed " << seed << ", killed after row " << kept);
            VirtualRun run;
            plan_random_run(run, seed);
            run.next_start = whole.next_start;
            leave_as_if_killed(run.folder, std::span(whole.rows).first(kept));

            const States before = as_status_says(run.folder);
            ASSERT_EQ(as_the_report_says(run.folder), before);
            std::ignore = run.run_leg();

            const std::vector<std::string> starts = run.starts();
            const States after = run.outcomes();
            for (const auto& [name, state] : before) {
                ASSERT_NE(state, JobState::running) << name;
                const bool was_over = state == JobState::succeeded || state == JobState::failed ||
                                      state == JobState::cancelled;
                const bool was_started = std::ranges::count(starts, name) > 0;
                ASSERT_EQ(was_started, !was_over && name != "never") << name;
                if (was_over) {
                    ASSERT_EQ(after.at(name), state) << name;
                }
            }
            ASSERT_EQ(after.size(), run.spec.jobs.size());
            ASSERT_EQ(after.at("compare"), JobState::succeeded);
            ASSERT_EQ(after.at("never"), JobState::skipped);
            ASSERT_EQ(as_status_says(run.folder), after);
            ASSERT_EQ(as_the_report_says(run.folder), after);

            const record::FullHistory history = run.state().history.value_or(record::FullHistory{});
            for (const record::FullHistory::Job& job : history.jobs) {
                ASSERT_LE(std::ranges::count(job.attempts, JobState::succeeded,
                                             &record::AttemptRow::state),
                          1);
            }
        }
    }
}

}  // namespace
}  // namespace berth::runtime
