#include "analysis/costs/run_summary.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "base/text.hpp"

namespace berth::analysis {
namespace {

void take_legs(const record::RecordReader& record, record::RunState& state, RunSummary& summary) {
    constexpr Time year_3000 = 1030 * seconds_per_year;
    const auto is_a_date = [](Time time) { return time >= 0 && time < year_3000; };
    summary.legs = std::move(state.legs);
    if (summary.legs.empty()) record.reject("it does not say when the run started");
    record::RunRow& last = *std::prev(summary.legs.end());
    if (std::isnan(last.end)) last.end = state.last_moment;
    for (const record::RunRow& leg : summary.legs) {
        if (!is_a_date(leg.start) || !is_a_date(leg.end) || leg.end < leg.start) {
            record.reject("it does not say when the run started and ended");
        }
    }
    summary.run = last;
    summary.run.start = summary.legs.begin()->start;
}

void summarise_scores(RunSummary& summary) {
    summary.scores = IdVector<SlotId, std::map<std::string, double>>(summary.slots.size());
    for (const record::ScoreRow& row : summary.score_changes) {
        summary.scores[row.slot][row.job_class] = row.score;
        if (row.verdict == SlotVerdict::cleared) summary.slow_slots.erase(row.slot);
        if (row.verdict != SlotVerdict::slow) continue;
        record::ScoreRow& worst = summary.slow_slots.try_emplace(row.slot, row).first->second;
        if (row.score > worst.score) worst = row;
    }
}

JobSummary job_summary(const record::RecordReader& record, record::JobHistory latest,
                       record::FullHistory::Job history, Time end_of_run) {
    JobSummary job{.job = std::move(latest.row),
                   .parameters = std::move(history.parameters),
                   .attempts = std::move(history.attempts),
                   .is_replica = latest.is_replica};
    for (const record::AttemptRow& attempt : job.attempts) {
        job.seconds += std::fmin(attempt.end, end_of_run) - attempt.start;
    }
    job.ranks.reserve(history.placements.size());
    for (const record::PlacementRow& placement : history.placements) {
        const auto attempt = std::ranges::lower_bound(job.attempts, placement.of.attempt, {},
                                                      &record::AttemptRow::attempt);
        if (attempt == job.attempts.end()) record.reject("a placement has no attempt or no slot");
        // A gang holds all its slots until its last rank is gone.
        job.ranks.push_back(
            {placement.of, placement.slot, {attempt->start, std::fmin(attempt->end, end_of_run)}});
    }
    return job;
}

void divide_slots(RunSummary& run) {
    std::vector<RankSummary*> ranks;
    for (JobSummary& job : run.jobs) {
        for (RankSummary& rank : job.ranks) ranks.push_back(&rank);
    }
    Tenancies tenancies(run.slots.size(), run.holdings());
    for (const SlotId slot : run.slots.ids()) {
        for (const Portion& portion : tenancies.divide(slot, {-never, never})) {
            ranks[portion.holding]->slot_seconds = portion.slot_seconds;
            ranks[portion.holding]->shared_seconds = portion.shared_seconds;
        }
    }
}

StudySummary study_summary(record::StudyHistory history, IdDeque<JobId, JobSummary>& jobs) {
    StudySummary study{.row = std::move(history.row),
                       .importances = std::move(history.importances)};
    for (auto& [job, trial] : history.trials) {
        jobs[job].is_a_sound_trial = trial.row.state != TrialState::failed;
        study.trials.push_back(std::move(trial.row));
    }
    return study;
}

ServiceSummary service_summary(const record::RecordReader& record, record::ServiceRow row,
                               std::vector<record::MixRow> mixes) {
    ServiceSummary service{.row = std::move(row),
                           .traffic = record.all<record::TrafficRow>(),
                           .mixes = std::move(mixes)};
    record.for_each<record::LatencyRow>(
        [&](const record::LatencyRow& bin) { service.latencies.add(bin.seconds, bin.requests); });
    if (!service.is_language_model()) return service;
    record.for_each<record::ReplicaRow>([&](const record::ReplicaRow& replica) {
        service.tokens[{replica.variant, replica.device}].replicas.push_back(replica.job);
    });
    record.for_each<record::TokenRow>([&](const record::TokenRow& window) {
        service.tokens[{window.variant, window.device}].tokens.add(window);
    });
    record.for_each<record::TokenTimeRow>([&](const record::TokenTimeRow& bin) {
        TokenSummary& group = service.tokens[{bin.variant, bin.device}];
        group.to_first.add(bin.seconds, bin.to_first);
        group.between.add(bin.seconds, bin.between);
    });
    return service;
}

}  // namespace

std::vector<Holding> RunSummary::holdings() const {
    std::vector<Holding> holdings;
    holdings.reserve(jobs.size());
    for (const JobSummary& job : jobs) {
        for (const RankSummary& rank : job.ranks) {
            holdings.push_back({rank.slot, rank.held, rank.id.job, fraction_of(job.job)});
        }
    }
    return holdings;
}

Seconds RunSummary::seconds() const {
    Seconds sum = 0;
    for (const record::RunRow& leg : legs) sum += leg.end - leg.start;
    return sum;
}

std::optional<std::size_t> RunSummary::find_metric(std::string_view name) const {
    const auto found = std::ranges::lower_bound(metrics, name, {}, &MetricSummary::name);
    if (found == metrics.end() || found->name != name || found->jobs == 0) return std::nullopt;
    return static_cast<std::size_t>(found - metrics.begin());
}

bool RunSummary::is_metric_of_study(std::string_view name) const {
    if (!study) return false;
    const std::string& own = study->row.metric;
    return name == own || (!find_metric(own) && lower_case(name) == lower_case(own));
}

const record::TrialRow* RunSummary::trial_of(JobId job) const {
    if (!study) return nullptr;
    const auto found = std::ranges::lower_bound(study->trials, job, {}, &record::TrialRow::job);
    return found != study->trials.end() && found->job == job ? &*found : nullptr;
}

RunSummary summarise(const record::RecordReader& record, record::Particulars particulars) {
    record::RunState state =
        record::read_state(record, record::RunState::Detail::full, particulars);
    record::FullHistory history = std::move(state.history).value_or(record::FullHistory{});
    RunSummary summary{.folder = record.folder(),
                       .record = record.record_path(),
                       .site = std::move(state.site),
                       .slots = std::move(state.slots),
                       .meters = std::move(state.meters),
                       .metric_names = std::move(state.metric_names),
                       .score_changes = std::move(history.scores),
                       .links = std::move(history.links),
                       .pools = std::move(history.pools),
                       .dependencies = std::move(history.dependencies)};
    for (auto& [key, row] : state.speeds) summary.speeds.push_back(std::move(row));
    take_legs(record, state, summary);
    summarise_scores(summary);

    // Each summary takes the memory of the job before it, so a long queue is not held twice.
    auto latest = std::move(state.jobs).release();
    auto earlier = std::move(history.jobs).release();
    for (; !latest.empty(); latest.pop_front(), earlier.pop_front()) {
        summary.jobs.add(job_summary(record, std::move(latest.front()), std::move(earlier.front()),
                                     summary.run.end));
    }
    divide_slots(summary);
    if (state.study) summary.study = study_summary(std::move(*state.study), summary.jobs);
    if (state.service) {
        summary.service = service_summary(record, *state.service, std::move(history.mixes));
    }
    return summary;
}

}  // namespace berth::analysis
