#include "record/state/run_state.hpp"

#include <algorithm>
#include <cmath>

#include "base/overloaded.hpp"
#include "base/text.hpp"

namespace berth::record {
namespace {

/// The entry that a revision replaces, or a new one if the id is the next. Otherwise null.
template <typename Id, typename T>
T* entry_for(IdVector<Id, T>& table, Id id) {
    if (index_of(id) == table.size()) table.add({});
    return table.has(id) ? &table[id] : nullptr;
}

void add_leg(RunState& run, const RunRow& row) {
    if (!run.legs.has(row.leg)) {
        run.last_readings.clear();
        run.last_meters.clear();
        run.pools.clear();
        for (JobHistory& job : run.jobs) {
            job.after.clear();
            job.highest_step_of_earlier_legs = job.highest_step;
        }
    }
    if (RunRow* leg = entry_for(run.legs, row.leg)) *leg = row;
    run.last_moment = std::fmax(run.last_moment, std::fmax(row.start, row.end));
}

void add_job(RunState& run, const JobRow& row) {
    JobHistory* job = entry_for(run.jobs, row.job);
    if (job == nullptr) return;
    // Only --retry-failed brings a job back from there.
    if (job->row.state == JobState::failed && row.state == JobState::queued) job->failures = 0;
    job->row = row;
}

void add_attempt(RunState& run, const AttemptRow& row) {
    if (!run.jobs.has(row.job)) return;
    JobHistory& job = run.jobs[row.job];
    if (!job.last_attempt || job.last_attempt->attempt != row.attempt) {
        job.slots.clear();
        job.asked_to_stop = unknown;
        job.step.reset();
        job.metrics.clear();
    }
    job.last_attempt = row;
    if (row.state == JobState::running) job.asked_to_stop = row.end;
    if (row.state != JobState::running) std::string().swap(job.last_attempt->placement_reason);
    job.failures += row.state == JobState::failed ? 1 : 0;
    run.last_moment = std::fmax(run.last_moment, std::fmax(row.start, row.end));
}

/// Null unless it is a rank of its job's last attempt.
JobHistory* job_of(RunState& run, const RankId& rank) {
    if (!run.jobs.has(rank.job)) return nullptr;
    JobHistory& job = run.jobs[rank.job];
    return job.last_attempt && job.last_attempt->attempt == rank.attempt ? &job : nullptr;
}

void add_placement(RunState& run, const PlacementRow& row) {
    JobHistory* job = job_of(run, row.of);
    if (job != nullptr && run.slots.has(row.slot) &&
        (job->slots.empty() || job->slots.back() < row.slot)) {
        job->slots.push_back(row.slot);
    }
}

void add_step(RunState& run, const StepRow& row) {
    JobHistory* job = job_of(run, row.of);
    if (job == nullptr) return;
    job->step = row.step;
    job->highest_step = std::max(job->highest_step, row.step);
}

void add_metric(RunState& run, const MetricRow& row) {
    constexpr std::size_t most_kept = 4;
    JobHistory* job = job_of(run, row.of);
    const auto number = static_cast<std::size_t>(row.metric);
    if (job == nullptr || row.of.rank != 0 || number >= run.metric_names.size()) return;
    if (is_among(' ', run.metric_names[number])) return;  // such a name is berth's own
    const auto kept =
        std::ranges::find(job->metrics, number, &std::pair<std::size_t, double>::first);
    if (kept != job->metrics.end()) {
        kept->second = row.value;
    } else if (job->metrics.size() < most_kept) {
        job->metrics.emplace_back(number, row.value);
    }
}

void add_pool(RunState& run, const PoolRow& row) {
    run.pool_count = std::max(run.pool_count, index_of(row.pool) + 1);
    if (run.slots.has(row.slot) && index_of(run.slots[row.slot].leg) + 1 == run.legs.size()) {
        run.pools[row.pool].push_back(row.slot);
    }
}

void add_dependency(RunState& run, const DependencyRow& row) {
    if (run.jobs.has(row.job) && run.jobs.has(row.last) &&
        index_of(row.leg) + 1 == run.legs.size()) {
        run.jobs[row.job].after.push_back({index_of(row.first), index_of(row.last) + 1});
    }
}

}  // namespace

void RunState::apply(const Row& row) {
    std::visit(Overloaded{
                   [&](const RunRow& leg) { add_leg(*this, leg); },
                   [&](const JobRow& job) { add_job(*this, job); },
                   [&](const AttemptRow& attempt) { add_attempt(*this, attempt); },
                   [&](const PlacementRow& placement) { add_placement(*this, placement); },
                   [&](const DependencyRow& dependency) { add_dependency(*this, dependency); },
                   [&](const SlotRow& slot) {
                       if (SlotRow* entry = entry_for(slots, slot.slot)) *entry = slot;
                   },
                   [&](const StepRow& step) { add_step(*this, step); },
                   [&](const EnergyRow& reading) {
                       last_readings[reading.meter] = reading;
                       last_moment = std::fmax(last_moment, reading.end);
                   },
                   [&](const SubmissionRow& submission) { submissions.push_back(submission); },
                   [&](const SiteRow& setting) { site.push_back(setting); },
                   [&](const MetricNameRow& metric) { metric_names.push_back(metric.name); },
                   [&](const MeterRow& meter) {
                       meter_count = std::max(meter_count, index_of(meter.meter) + 1);
                       last_meters[meter.meter] = meter;
                   },
                   [&](const CpuUseRow& use) { last_cpu_use[use.slot] = use; },
                   [&](const StudyRow& /*study*/) { command = "tune"; },
                   [&](const ServiceRow& /*service*/) { command = "serve"; },
                   [&](const ReplicaRow& replica) {
                       if (jobs.has(replica.job)) jobs[replica.job].is_replica = true;
                   },
                   [&](const PoolRow& pool) { add_pool(*this, pool); },
                   [&](const MetricRow& metric) { add_metric(*this, metric); },
                   [](const auto& /*says nothing of where the run stands*/) {},
               },
               row);
}

}  // namespace berth::record
