#include "record/state/run_state.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <variant>

namespace berth::record {
namespace {

constexpr std::string_view refers_to_nothing =
    "a row refers to a job, slot, meter or leg that is not there";

/// Puts a row in its place among rows that are sorted by key.
template <typename RowType>
void revise(std::vector<RowType>& rows, const RowType& row) {
    const auto place = std::ranges::lower_bound(rows, row.key(), {}, &RowType::key);
    if (place != rows.end() && place->key() == row.key()) {
        *place = row;
    } else {
        rows.insert(place, row);
    }
}

}  // namespace

RunState::RunState(Detail detail) {
    if (detail == Detail::full) history.emplace();
}

void RunState::apply(const Row& row) {
    std::visit(
        [this](const auto& held) {
            // The tables that have no overload are only ever streamed.
            if constexpr (requires { this->add(held); }) this->add(held);
        },
        row);
}

const RunRow* RunState::last_leg() const {
    return legs.empty() ? nullptr : &*std::prev(legs.end());
}

bool RunState::require(bool holds, std::string_view otherwise) {
    if (!holds && contradiction.empty()) contradiction = otherwise;
    return holds;
}

bool RunState::require_job(JobId job) {
    return require(jobs.has(job), refers_to_nothing);
}

// Legs and their hardware.

void RunState::start_leg() {
    pools.clear();
    waits.clear();
    for (JobHistory& job : jobs) {
        job.after.clear();
        job.highest_step_of_earlier_legs = job.highest_step;
        job.attempts_in_earlier_legs = job.last_attempt ? job.last_attempt->attempt + 1 : 0;
        job.failures_in_last_leg = 0;
    }
}

void RunState::add(const RunRow& row) {
    if (!require(index_of(row.leg) <= legs.size(), "its legs are out of order")) return;
    if (!legs.has(row.leg)) {
        legs.add({});
        start_leg();
    }
    legs[row.leg] = row;
    if (row.command != RunKind::run) command = row.command;
    last_moment = std::fmax(last_moment, std::fmax(row.start, row.end));
}

void RunState::add(const SiteRow& row) {
    if (!row.holds_a_file()) site.push_back(row);
}

void RunState::add(const SlotRow& row) {
    if (!require(legs.has(row.leg), refers_to_nothing)) return;
    if (!require(index_of(row.slot) <= slots.size(), "its slots are out of order")) return;
    if (!slots.has(row.slot)) slots.add({});
    slots[row.slot] = row;
}

void RunState::add(const ScoreRow& row) {
    if (require(slots.has(row.slot), refers_to_nothing) && history) history->scores.push_back(row);
}

void RunState::add(const SpeedRow& row) {
    speeds[row.key()] = row;
}

void RunState::add(const LinkRow& row) {
    if (history) history->links.push_back(row);
}

void RunState::add(const PoolRow& row) {
    pool_count = std::max(pool_count, index_of(row.pool) + 1);
    if (!require(slots.has(row.slot), refers_to_nothing)) return;
    if (is_last_leg(slots[row.slot].leg)) pools[row.pool].push_back(row.slot);
    if (history) history->pools.push_back(row);
}

void RunState::add(const BudgetRow& row) {
    if (!budgets.empty() && row.leg < budgets.front().leg) return;
    if (!budgets.empty() && row.leg > budgets.front().leg) budgets.clear();
    revise(budgets, row);
}

// Jobs and their attempts.

void RunState::add(const JobRow& row) {
    if (!require(index_of(row.job) <= jobs.size(), "its jobs are out of order")) return;
    if (!jobs.has(row.job)) {
        jobs.add({});
        if (history) history->jobs.add({});
        if (command == RunKind::tune) trial_of(row.job);
    }
    jobs[row.job].row = row;
}

void RunState::add(const ParameterRow& row) {
    if (!require_job(row.job)) return;
    if (history) history->jobs[row.job].parameters.push_back(row);
    if (command == RunKind::tune) trial_of(row.job).values[row.name] = row.value;
}

void RunState::add(const DependencyRow& row) {
    if (!jobs.has(row.job) || !jobs.has(row.last) || row.last < row.first) return;
    if (is_last_leg(row.leg)) {
        jobs[row.job].after.emplace_back(
            JobRange{index_of(row.first), index_of(row.last) + 1},
            row.any_outcome != 0 ? Prerequisite::Until::ended : Prerequisite::Until::succeeded);
    }
    if (history) history->dependencies.push_back(row);
}

void RunState::add(const SubmissionRow& row) {
    submissions.push_back(row);
}

void RunState::add(const WaitRow& row) {
    if (row.reason != WaitReason::none && is_last_leg(row.leg)) {
        waits[row.job] = row;
    } else {
        waits.erase(row.job);
    }
}

void RunState::add(const AttemptRow& row) {
    if (!require_job(row.job)) return;
    if (history) revise(history->jobs[row.job].attempts, row);
    last_moment = std::fmax(last_moment, std::fmax(row.start, row.end));

    JobHistory& job = jobs[row.job];
    if (job.last_attempt && row.attempt < job.last_attempt->attempt) return;
    const bool is_revision = job.last_attempt && job.last_attempt->attempt == row.attempt;
    const bool had_failed = is_revision && job.last_attempt->state == JobState::failed;
    if (!is_revision) {
        job.slots.clear();
        job.step.reset();
        job.metrics.clear();
    }
    job.last_attempt = row;
    if (row.state != JobState::running) std::string().swap(job.last_attempt->placement_reason);

    // In table order, all legs come before all attempts, so only the time tells an attempt's leg.
    if (const RunRow* leg = last_leg(); leg != nullptr && row.start < leg->start) {
        job.attempts_in_earlier_legs = row.attempt + 1;
    }
    if (row.state == JobState::failed && !had_failed && job.ran_in_last_leg()) {
        ++job.failures_in_last_leg;
    }
}

JobHistory* RunState::job_in_latest_attempt(const RankId& rank) {
    if (!jobs.has(rank.job)) return nullptr;
    JobHistory& job = jobs[rank.job];
    return job.last_attempt && job.last_attempt->attempt == rank.attempt ? &job : nullptr;
}

void RunState::add(const PlacementRow& row) {
    if (!require_job(row.of.job) ||
        !require(slots.has(row.slot), "a placement has no attempt or no slot")) {
        return;
    }
    if (history) revise(history->jobs[row.of.job].placements, row);
    JobHistory* job = job_in_latest_attempt(row.of);
    if (job == nullptr) return;
    const auto place = std::ranges::lower_bound(job->slots, row.slot);
    if (place == job->slots.end() || *place != row.slot) job->slots.insert(place, row.slot);
}

// Samples.

void RunState::add(const StepRow& row) {
    if (!jobs.has(row.of.job)) return;
    JobHistory& job = jobs[row.of.job];
    job.highest_step = std::max(job.highest_step, row.step);
    if (row.of.attempt < job.attempts_in_earlier_legs) {
        job.highest_step_of_earlier_legs = std::max(job.highest_step_of_earlier_legs, row.step);
    }
    if (job_in_latest_attempt(row.of) != nullptr) job.step = row.step;
}

void RunState::add(const MetricNameRow& row) {
    metric_names.push_back(row);
    live_metrics_.add(row);
}

void RunState::add(const MetricRow& row) {
    JobHistory* job = job_in_latest_attempt(row.of);
    if (job != nullptr && row.of.rank == 0) live_metrics_.keep_if_worth_showing(job->metrics, row);
}

void RunState::add(const MeterRow& row) {
    meter_count = std::max(meter_count, index_of(row.meter) + 1);
    meters[row.meter] = row;
}

void RunState::add(const EnergyRow& row) {
    last_readings[row.meter] = row;
    last_moment = std::fmax(last_moment, row.end);
}

void RunState::add(const CpuUseRow& row) {
    last_cpu_use[row.slot] = row;
}

// Studies and services.

TrialHistory& RunState::trial_of(JobId job) {
    TrialHistory& trial = (study ? study->trials : trials_before_study_)[job];
    trial.row.job = job;
    return trial;
}

void RunState::add(const StudyRow& row) {
    command = RunKind::tune;
    if (study) {
        study->row = row;
        return;
    }
    study = StudyHistory{.row = row, .trials = std::exchange(trials_before_study_, {})};
    for (const JobId job : jobs.ids()) trial_of(job);
}

void RunState::add(const TrialRow& row) {
    if (require_job(row.job)) trial_of(row.job).row = row;
}

void RunState::add(const CurveRow& row) {
    if (require_job(row.job)) trial_of(row.job).curve.push_back(row);
}

void RunState::add(const ImportanceRow& row) {
    if (study) study->importances[row.parameter] = row.share;
}

void RunState::add(const ServiceRow& row) {
    command = RunKind::serve;
    if (!service || row.leg >= service->leg) service = row;
}

void RunState::add(const ReplicaRow& row) {
    if (require_job(row.job)) jobs[row.job].is_replica = true;
}

void RunState::add(const MixRow& row) {
    if (history) history->mixes.push_back(row);
}

}  // namespace berth::record
