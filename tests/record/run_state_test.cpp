#include "record/state/run_state.hpp"

#include <array>
#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "base/codec.hpp"
#include "policies/core/random.hpp"
#include "record/rows/migration.hpp"
#include "record/state/closing.hpp"

namespace berth::record {
namespace {

using Rows = std::vector<Row>;

RunState fold(const Rows& rows, RunState::Detail detail = RunState::Detail::latest) {
    RunState run(detail);
    for (const Row& row : rows) run.apply(row);
    return run;
}

/// The whole of a state as bytes, by part, since rows hold numbers that equal nothing.
std::map<std::string, std::string> contents_of(const RunState& run) {
    std::map<std::string, std::string> parts;
    const auto put = [&](const char* part, const auto&... values) {
        ((parts[part] += Encoder::encode(values)), ...);
    };
    put("run", run.command, run.pool_count, run.meter_count, run.last_moment, run.metric_names,
        run.site, run.submissions, run.service);
    put("budgets", run.budgets);
    for (const RunRow& leg : run.legs) put("legs", leg);
    for (const SlotRow& slot : run.slots) put("slots", slot);
    for (const auto& [job, wait] : run.waits) put("waits", wait);
    for (const auto& [pool, slots] : run.pools) put("pools", pool, slots);
    for (const auto& [id, meter] : run.meters) put("meters", meter);
    for (const auto& [id, reading] : run.last_readings) put("readings", reading);
    for (const auto& [id, use] : run.last_cpu_use) put("cpu use", use);
    for (const JobHistory& job : run.jobs) {
        put("jobs", job.row, job.last_attempt, job.slots, job.is_replica);
        put("steps", job.step, job.highest_step, job.highest_step_of_earlier_legs);
        put("counts", job.attempts_in_earlier_legs, job.failures_in_last_leg);
        for (const auto& [number, value] : job.metrics) put("metrics", job.row.job, number, value);
        for (const JobRange range : job.after) put("after", job.row.job, range.first, range.last);
    }
    if (run.study) {
        put("study", run.study->row);
        for (const auto& [job, trial] : run.study->trials) {
            put("trials", trial.row, trial.curve);
            for (const auto& [name, value] : trial.values) put("trials", name, value);
        }
    }
    if (run.history) {
        put("history", run.history->scores, run.history->pools, run.history->dependencies);
        for (const FullHistory::Job& job : run.history->jobs) {
            put("history", job.attempts, job.placements, job.parameters.size());
        }
    }
    return parts;
}

/// Writes the rows of a random run, in the order in which the engine does.
class RandomRun {
public:
    explicit RandomRun(std::uint64_t seed) : random_(seed), is_study_(seed % 2 == 0) {
        for (std::int32_t i = 0; const char* name : {"a", "b (folded sum)", "c", "d", "e", "f"}) {
            rows.emplace_back(MetricNameRow{i++, name});
        }
        for (std::size_t legs = 1 + random_.below(3); legs > 0; --legs) run_leg();
    }

    Rows rows;

private:
    static constexpr std::size_t slots_per_leg = 3;

    bool one_in(std::size_t count) { return random_.below(count) == 0; }
    [[nodiscard]] SlotId slot(std::size_t number) const {
        return id_at<SlotId>(index_of(leg_.leg) * slots_per_leg + number);
    }

    void run_leg() {
        const RunState past = fold(rows);
        for (const Row& row : closing_rows(past)) rows.push_back(row);
        const RunState closed = fold(rows);
        leg_ = {.start = ++now_,
                .leg = id_at<LegId>(past.legs.size()),
                .command = is_study_ ? RunKind::tune : RunKind::run};
        rows.emplace_back(leg_);
        rows.emplace_back(SiteRow{"pue", "1.1", leg_.leg});
        if (is_study_) rows.emplace_back(StudyRow{.name = "study"});
        rows.emplace_back(MeterRow{.meter = id_at<MeterId>(index_of(leg_.leg)), .leg = leg_.leg});
        for (std::size_t i = 0; i < slots_per_leg; ++i) {
            rows.emplace_back(SlotRow{.slot = slot(i), .leg = leg_.leg});
            rows.emplace_back(ScoreRow{slot(i), "compute"});
            rows.emplace_back(PoolRow{id_at<PoolId>(index_of(leg_.leg)), slot(i)});
        }
        std::vector<std::pair<JobRow, std::int32_t>> jobs;
        for (const JobHistory& job : closed.jobs) {
            jobs.emplace_back(job.row, job.last_attempt ? job.last_attempt->attempt + 1 : 0);
        }
        const std::size_t first_of_jobs = rows.size();
        for (std::size_t added = 0; added < 2; ++added) {
            const auto id = id_at<JobId>(jobs.size());
            rows.emplace_back(jobs.emplace_back(JobRow{.job = id}, 0).first);
            rows.emplace_back(ParameterRow{id, "lr", std::to_string(now_)});
            if (added > 0) rows.emplace_back(DependencyRow{id, JobId{}, JobId{}, leg_.leg});
        }
        for (int turn = 0; turn < 4; ++turn) {
            auto& [job, attempts] = jobs[random_.below(jobs.size())];
            if (job.state != JobState::succeeded) run_attempt(job, attempts++);
        }
        if (one_in(2)) {
            rows.resize(first_of_jobs + random_.below(rows.size() - first_of_jobs));  // a kill
        } else {
            leg_.state = LegState::finished;
            leg_.end = ++now_;
            rows.emplace_back(leg_);
        }
    }

    void run_attempt(JobRow& job, std::int32_t number) {
        job.state = JobState::queued;
        rows.emplace_back(job);
        rows.emplace_back(WaitRow{job.job, leg_.leg, WaitReason::slots_busy});
        if (one_in(2)) rows.emplace_back(WaitRow{job.job, leg_.leg, WaitReason::none});
        AttemptRow attempt{.job = job.job, .attempt = number, .start = ++now_};
        std::vector<PlacementRow> placements{{{job.job, number, 0}, slot(2)},
                                             {{job.job, number, 1}, slot(random_.below(2))}};
        rows.emplace_back(attempt);
        rows.insert(rows.end(), placements.begin(), placements.end());
        job.state = JobState::running;
        rows.emplace_back(job);
        for (int i = 0; i < 10; ++i) sample(placements[random_.below(2)].of);

        constexpr std::array outcomes{JobState::succeeded, JobState::failed, JobState::cancelled,
                                      JobState::interrupted};
        attempt.state = job.state = outcomes.at(random_.below(outcomes.size()));
        attempt.end = placements[0].end = placements[1].end = ++now_;
        job.failures += attempt.state == JobState::failed ? 1 : 0;
        rows.insert(rows.end(), placements.begin(), placements.end());
        rows.emplace_back(attempt);
        rows.emplace_back(job);
        if (is_study_) rows.emplace_back(TrialRow{job.job, TrialState::cancelled, now_});
    }

    void sample(const RankId& rank) {
        const Time start = now_++;
        const auto step = static_cast<std::int64_t>(random_.below(50));
        rows.emplace_back(StepRow{rank, step});
        rows.emplace_back(MetricRow{rank, step, static_cast<std::int32_t>(random_.below(6)), now_});
        rows.emplace_back(EnergyRow{id_at<MeterId>(index_of(leg_.leg)), start, now_, step});
        rows.emplace_back(CpuUseRow{slot(random_.below(slots_per_leg)), start, now_});
        if (is_study_ && one_in(4)) rows.emplace_back(CurveRow{rank.job, now_, start});
        if (one_in(30)) {
            const Currency currency = one_in(2) ? Currency::kwh : Currency::co2_kg;
            rows.emplace_back(BudgetRow{.leg = leg_.leg, .currency = currency, .spent = now_});
        }
    }

    Random random_;
    bool is_study_;
    Time now_ = 0;
    RunRow leg_;
};

template <typename RowType>
void append_table(const Rows& journal, Rows& table) {
    if constexpr (requires(RowType row) { row.key(); }) {
        std::map<decltype(RowType{}.key()), RowType> latest;
        for (const Row& row : journal) {
            if (const auto* held = std::get_if<RowType>(&row)) latest[held->key()] = *held;
        }
        for (const auto& [key, row] : latest) table.emplace_back(row);
    } else if constexpr (!std::is_same_v<RowType, StepRow> && !std::is_same_v<RowType, MetricRow> &&
                         !std::is_same_v<RowType, EnergyRow> &&
                         !std::is_same_v<RowType, CpuUseRow>) {
        for (const Row& row : journal) {
            if (std::holds_alternative<RowType>(row)) table.push_back(row);
        }
    }
}

/// Only the samples that run_state.hpp says it depends on.
void append_needed_samples(const Rows& journal, Rows& rows) {
    std::map<std::pair<JobId, std::int32_t>, std::pair<StepRow, StepRow>> steps;
    std::map<std::pair<JobId, std::int32_t>, std::map<std::int32_t, MetricRow>> metrics;
    std::map<MeterId, EnergyRow> readings;
    std::map<SlotId, CpuUseRow> uses;
    for (const Row& row : journal) {
        if (const auto* reading = std::get_if<EnergyRow>(&row)) readings[reading->meter] = *reading;
        if (const auto* use = std::get_if<CpuUseRow>(&row)) uses[use->slot] = *use;
        if (const auto* step = std::get_if<StepRow>(&row)) {
            auto& [highest, latest] = steps[{step->of.job, step->of.attempt}];
            if (step->step >= highest.step) highest = *step;
            latest = *step;
        }
        const auto* metric = std::get_if<MetricRow>(&row);
        if (metric == nullptr || metric->of.rank != 0 || metric->metric == 1) continue;
        auto& kept = metrics[{metric->of.job, metric->of.attempt}];
        kept[metric->metric] = *metric;
        if (kept.size() > 4) kept.erase(std::prev(kept.end()));
    }
    for (const auto& [attempt, two] : steps) rows.insert(rows.end(), {two.first, two.second});
    for (const auto& [attempt, kept] : metrics) {
        for (const auto& [number, metric] : kept) rows.emplace_back(metric);
    }
    for (const auto& [meter, reading] : readings) rows.emplace_back(reading);
    for (const auto& [slot, use] : uses) rows.emplace_back(use);
}

Rows compacted(const Rows& journal) {
    Rows rows;
    [&]<typename... RowTypes>(const std::variant<RowTypes...>& /*tag*/) {
        (append_table<RowTypes>(journal, rows), ...);
    }(Row{});
    append_needed_samples(journal, rows);
    return rows;
}

TEST(RunState, IsTheSameFromAJournalAndFromItsLatestRevisions) {
    for (std::uint64_t seed = 0; seed < 60; ++seed) {
        const Rows journal = RandomRun(seed).rows;
        for (const auto detail : {RunState::Detail::latest, RunState::Detail::full}) {
            const RunState run = fold(journal, detail);
            ASSERT_EQ(run.contradiction, "");
            auto other = contents_of(fold(compacted(journal), detail));
            for (const auto& [part, bytes] : contents_of(run)) {
                ASSERT_TRUE(other[part] == bytes) << part << ", seed " << seed;
                other.erase(part);
            }
            ASSERT_TRUE(other.empty()) << "seed " << seed;
        }
    }
}

TEST(ClosingRows, EndInTheSameStateIfAKillComesAmongThem) {
    std::size_t most_rows = 0;
    for (std::uint64_t seed = 0; seed < 60; ++seed) {
        RunState run = fold(RandomRun(seed).rows);
        RunState closed = run;
        close_in_memory(closed);
        const Rows rows = closing_rows(run);
        most_rows = std::max(most_rows, rows.size());
        for (const Row& row : rows) {
            run.apply(row);
            RunState again = run;
            close_in_memory(again);
            ASSERT_TRUE(contents_of(again) == contents_of(closed)) << "seed " << seed;
        }
        EXPECT_TRUE(closing_rows(closed).empty());
    }
    EXPECT_GE(most_rows, 3);
}

/// One job whose first attempt has run from time 2.
Rows one_running_job(RunKind command = RunKind::run) {
    return {RunRow{.start = 1, .command = command}, JobRow{}, AttemptRow{.start = 2},
            JobRow{.state = JobState::running}};
}

RunState after_kill(Rows rows, const Rows& more) {
    rows.insert(rows.end(), more.begin(), more.end());
    RunState run = fold(rows);
    close_in_memory(run);
    return run;
}

TEST(ClosingRows, EndTheLegAndItsAttemptsAtTheLastReading) {
    const RunState run = after_kill(one_running_job(), {EnergyRow{.start = 6, .end = 7}});

    EXPECT_EQ(run.legs[LegId{}].stop_reason, StopReason::killed);
    EXPECT_EQ(run.legs[LegId{}].end, 7);
    EXPECT_EQ(run.jobs[JobId{}].row.state, JobState::interrupted);
    EXPECT_EQ(run.jobs[JobId{}].last_attempt.value_or(AttemptRow{}).end, 7);
}

TEST(ClosingRows, GiveAJobItsAttemptsOutcomeEvenAfterProvisionalRows) {
    using enum JobState;
    const Rows provisional{RunRow{.state = LegState::interrupted, .start = 1, .end = 3},
                           AttemptRow{.state = interrupted, .start = 2, .end = 3},
                           JobRow{.state = interrupted}};
    const std::map<JobState, JobState> expected{{succeeded, succeeded},
                                                {cancelled, cancelled},
                                                {failed, interrupted},
                                                {interrupted, interrupted}};
    for (const auto& [outcome, state] : expected) {
        for (Rows more : {Rows{}, provisional}) {
            more.emplace_back(AttemptRow{.state = outcome, .start = 2, .end = 4});
            const RunState run = after_kill(one_running_job(), more);

            EXPECT_EQ(run.jobs[JobId{}].row.state, state);
            EXPECT_EQ(run.jobs[JobId{}].row.failures, outcome == failed ? 1 : 0);
            EXPECT_TRUE(closing_rows(run).empty());
        }
    }
}

TEST(ClosingRows, EndATrialWithItsJob) {
    const auto trial_after = [](JobState outcome, EndReason reason, Rows more = {}) {
        more.insert(more.begin(), StudyRow{});
        more.emplace_back(AttemptRow{.state = outcome, .start = 2, .end = 4, .end_reason = reason});
        const RunState run = after_kill(one_running_job(RunKind::tune), more);
        return run.study.value_or(StudyHistory{}).trials.at(JobId{}).row;
    };
    const TrialRow finished = trial_after(JobState::succeeded, {}, {CurveRow{{}, 3, 0.25}});

    EXPECT_EQ(finished.state, TrialState::finished);
    EXPECT_EQ(finished.value, 0.25);
    EXPECT_EQ(trial_after(JobState::succeeded, {}).state, TrialState::silent);
    EXPECT_EQ(trial_after(JobState::cancelled, EndReason::cancelled).state, TrialState::cancelled);
    EXPECT_EQ(trial_after(JobState::cancelled, EndReason::stopped).state, TrialState::stopped);
    EXPECT_EQ(trial_after(JobState::failed, EndReason::rank_failed).state, TrialState::running);
}

TEST(RowMigration, CountsAnOldFilesFailuresOnceAndFindsItsStudy) {
    const Rows ahead{AttemptRow{.attempt = 0, .state = JobState::failed, .start = 2, .end = 3},
                     AttemptRow{.attempt = 1, .state = JobState::failed, .start = 4, .end = 5},
                     StudyRow{}};
    Rows tables{RunRow{.start = 1}, JobRow{.state = JobState::running}, ParameterRow{{}, "x", "1"}};
    tables.insert(tables.end(), ahead.begin(), ahead.end());

    RowMigration migration;
    for (Row row : ahead) migration.apply(row);
    for (Row& row : tables) migration.apply(row);
    const RunState run = after_kill(tables, {});

    EXPECT_EQ(run.jobs[JobId{}].row.failures, 2);
    EXPECT_EQ(run.study.value_or(StudyHistory{}).trials.at(JobId{}).values.at("x"), "1");
}

}  // namespace
}  // namespace berth::record
