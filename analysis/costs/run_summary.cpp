#include "analysis/costs/run_summary.hpp"

#include <algorithm>
#include <cmath>

#include "record/folder/ownership.hpp"

namespace berth::analysis {
namespace {

Time last_moment(const record::RecordReader& record, Time start) {
    Time last = start;
    record.for_each<record::EnergyRow>(
        [&](const record::EnergyRow& row) { last = std::fmax(last, row.end); });
    record.for_each<record::AttemptRow>([&](const record::AttemptRow& row) {
        last = std::fmax(last, std::fmax(row.start, row.end));
    });
    return last;
}

void read_legs(const record::RecordReader& record, RunSummary& summary) {
    constexpr Time year_3000 = 1030 * seconds_per_year;
    const auto is_a_date = [](Time time) { return time >= 0 && time < year_3000; };
    summary.legs = IdVector<LegId, record::RunRow>(record.all<record::RunRow>());
    if (summary.legs.empty()) record.reject("it does not say when the run started");
    record::RunRow& last = *std::prev(summary.legs.end());
    const bool is_open = std::isnan(last.end);
    if (is_open) last.end = last_moment(record, last.start);
    for (const record::RunRow& leg : summary.legs) {
        if (!is_a_date(leg.start) || !is_a_date(leg.end) || leg.end < leg.start) {
            record.reject("it does not say when the run started and ended");
        }
    }
    summary.run = last;
    summary.run.start = summary.legs.begin()->start;
    summary.was_killed = is_open && !record::has_live_owner(summary.folder.root);
    if (summary.was_killed) summary.run.state = last.state = record::LegState::interrupted;
    record.for_each<record::SiteRow>([&](record::SiteRow row) {
        if (row.leg == last.leg) summary.site.push_back(std::move(row));
    });
}

void read_slots(const record::RecordReader& record, RunSummary& summary) {
    record.for_each<record::SlotRow>([&](record::SlotRow row) {
        std::ignore = referred_to(record, summary.legs, row.leg);
        if (index_of(row.slot) != summary.slots.size()) record.reject("its slots are out of order");
        summary.slots.add(std::move(row));
        summary.scores.add({});
    });
}

void read_study(const record::RecordReader& record, RunSummary& summary) {
    record.for_each<record::StudyRow>(
        [&](record::StudyRow row) { summary.study = {std::move(row)}; });
    if (!summary.study) return;
    StudySummary& study = *summary.study;
    study.trials = record.all<record::TrialRow>();
    for (const record::TrialRow& trial : study.trials) {
        referred_to(record, summary.jobs, trial.job).is_a_sound_trial =
            trial.state != TrialState::failed;
    }
    record.for_each<record::ImportanceRow>(
        [&](const record::ImportanceRow& row) { study.importances[row.parameter] = row.share; });
}

void read_service(const record::RecordReader& record, RunSummary& summary) {
    record.for_each<record::ServiceRow>(
        [&](record::ServiceRow row) { summary.service = {std::move(row)}; });
    if (!summary.service) return;
    ServiceSummary& service = *summary.service;
    service.traffic = record.all<record::TrafficRow>();
    service.mixes = record.all<record::MixRow>();
    record.for_each<record::LatencyRow>(
        [&](const record::LatencyRow& row) { service.latencies.add(row.seconds, row.requests); });
    record.for_each<record::ReplicaRow>([&](const record::ReplicaRow& row) {
        referred_to(record, summary.jobs, row.job).is_replica = true;
    });
}

void read_jobs(const record::RecordReader& record, RunSummary& summary) {
    const auto settle = [&](JobState& state) {
        if (summary.was_killed && state == JobState::running) state = JobState::interrupted;
    };
    record.for_each<record::JobRow>([&](record::JobRow row) {
        settle(row.state);
        summary.jobs.add({.job = std::move(row)});
    });
    record.for_each<record::ParameterRow>([&](record::ParameterRow row) {
        referred_to(record, summary.jobs, row.job).parameters[row.name] = std::move(row.value);
    });
    record.for_each<record::AttemptRow>([&](record::AttemptRow row) {
        JobSummary& job = referred_to(record, summary.jobs, row.job);
        settle(row.state);
        if (summary.was_killed && std::isnan(row.end)) row.end = summary.run.end;
        job.seconds += std::fmin(row.end, summary.run.end) - row.start;
        job.attempts.push_back(std::move(row));
    });
}

/// A gang holds all its slots until its last rank is gone.
void read_placements(const record::RecordReader& record, RunSummary& summary) {
    record.for_each<record::PlacementRow>([&](const record::PlacementRow& row) {
        JobSummary& job = referred_to(record, summary.jobs, row.of.job);
        const auto attempt = std::ranges::lower_bound(job.attempts, row.of.attempt, {},
                                                      &record::AttemptRow::attempt);
        if (attempt == job.attempts.end() || !summary.slots.has(row.slot)) {
            record.reject("a placement has no attempt or no slot");
        }
        if (!job.ranks.empty() && row.of < job.ranks.back().id) {
            record.reject("its placements are out of order");
        }
        job.ranks.push_back(
            {row.of, row.slot, {attempt->start, std::fmin(attempt->end, summary.run.end)}});
    });
}

void read_scores(const record::RecordReader& record, RunSummary& summary) {
    record.for_each<record::ScoreRow>([&](const record::ScoreRow& row) {
        referred_to(record, summary.scores, row.slot)[row.job_class] = row.score;
        if (row.verdict == SlotVerdict::cleared) summary.slow_slots.erase(row.slot);
        if (row.verdict != SlotVerdict::slow) return;
        record::ScoreRow& worst = summary.slow_slots.try_emplace(row.slot, row).first->second;
        if (row.score > worst.score) worst = row;
    });
}

}  // namespace

Seconds RunSummary::seconds() const {
    Seconds sum = 0;
    for (const record::RunRow& leg : legs) sum += leg.end - leg.start;
    return sum;
}

RunSummary summarise(const record::RecordReader& record) {
    RunSummary summary{.folder = record.folder(), .record = record.record_path()};
    read_legs(record, summary);
    read_slots(record, summary);
    read_scores(record, summary);
    read_jobs(record, summary);
    read_placements(record, summary);
    read_study(record, summary);
    read_service(record, summary);
    return summary;
}

}  // namespace berth::analysis
