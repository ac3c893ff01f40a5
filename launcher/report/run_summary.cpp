#include "launcher/report/run_summary.hpp"

#include <algorithm>
#include <cmath>

#include "launcher/report/charge_energy.hpp"
#include "launcher/report/step_summary.hpp"
#include "runtime/base/clock.hpp"
#include "runtime/devices/hardware.hpp"
#include "runtime/record/journal.hpp"

namespace berth {
namespace {

/// A live run records energy every second. This leaves room for a slow file system.
constexpr Seconds longest_live_silence = 60;

Time last_moment(const RecordReader& record, Time start) {
    Time last = start;
    record.for_each<EnergyRow>([&](const EnergyRow& row) { last = std::fmax(last, row.end); });
    record.for_each<AttemptRow>(
        [&](const AttemptRow& row) { last = std::fmax(last, std::fmax(row.start, row.end)); });
    return last;
}

/// A lock may be invisible from another host, so there a recent sign of life has to do.
bool is_alive(const RunSummary& summary) {
    if (journal_is_locked(summary.folder.journal())) return true;
    return summary.run.host != host_name() &&
           Clock().now() - summary.run.end < longest_live_silence;
}

void read_run(const RecordReader& record, RunSummary& summary) {
    const std::vector<RunRow> runs = record.all<RunRow>();
    if (runs.size() != 1 || !std::isfinite(runs.front().start)) {
        record.reject("it does not say when the run started");
    }
    summary.run = runs.front();
    if (std::isfinite(summary.run.end)) return;
    summary.run.end = last_moment(record, summary.run.start);
    summary.was_killed = !is_alive(summary);
    if (summary.was_killed) summary.run.state = RunState::interrupted;
}

void read_jobs(const RecordReader& record, RunSummary& summary) {
    const auto settle = [&](JobState& state) {
        if (summary.was_killed && state == JobState::running) state = JobState::interrupted;
    };
    record.for_each<JobRow>([&](JobRow row) {
        settle(row.state);
        summary.jobs.add({.job = std::move(row)});
    });
    record.for_each<ParameterRow>([&](ParameterRow row) {
        referred_to(record, summary.jobs, row.job).parameters[row.name] = std::move(row.value);
    });
    record.for_each<AttemptRow>([&](AttemptRow row) {
        JobSummary& job = referred_to(record, summary.jobs, row.job);
        settle(row.state);
        if (summary.was_killed && std::isnan(row.end)) row.end = summary.run.end;
        job.seconds += std::fmin(row.end, summary.run.end) - row.start;
        job.attempts.push_back(std::move(row));
    });
}

/// A gang holds all its slots until its last rank is gone.
void read_placements(const RecordReader& record, RunSummary& summary) {
    record.for_each<PlacementRow>([&](const PlacementRow& row) {
        JobSummary& job = referred_to(record, summary.jobs, row.of.job);
        const auto attempt =
            std::ranges::lower_bound(job.attempts, row.of.attempt, {}, &AttemptRow::attempt);
        if (attempt == job.attempts.end() || !summary.slots.has(row.slot)) {
            record.reject("a placement has no attempt or no slot");
        }
        job.holdings.emplace_back(
            row.slot, Interval{attempt->start, std::fmin(attempt->end, summary.run.end)});
        if (attempt + 1 == job.attempts.end()) job.ranks.push_back(row.slot);
    });
}

void read_slow_slots(const RecordReader& record, RunSummary& summary) {
    record.for_each<ScoreRow>([&](const ScoreRow& row) {
        std::ignore = referred_to(record, summary.slots, row.slot);
        if (row.verdict == SlotVerdict::cleared) summary.slow_slots.erase(row.slot);
        if (row.verdict != SlotVerdict::slow) return;
        ScoreRow& worst = summary.slow_slots.try_emplace(row.slot, row).first->second;
        if (row.score > worst.score) worst = row;
    });
}

}  // namespace

RunSummary summarise(const RecordReader& record) {
    RunSummary summary{.folder = record.folder(),
                       .record = record.record_path(),
                       .site = record.all<SiteRow>(),
                       .slots = IdVector<SlotId, SlotRow>(record.all<SlotRow>())};
    read_run(record, summary);
    read_slow_slots(record, summary);
    read_jobs(record, summary);
    read_placements(record, summary);
    summarise_steps(record, summary.jobs);
    summarise_metrics(record, summary.jobs);
    charge_energy(record, summary);
    return summary;
}

}  // namespace berth
