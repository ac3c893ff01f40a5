#include "analysis/status/run_status.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/costs/scopes.hpp"
#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// A meter's window is closed after 30 s, whether or not it has answered.
constexpr Seconds oldest_reading = 45;

/// A supervisor tells of its rank's CPU time once a second, and not at all of a rank that sleeps.
constexpr Seconds oldest_cpu_use = 1.5;

/// Each slot is taken to have gone on at the rate that it last told of.
Seconds cpu_seconds_under(const record::RunState& run, const MeterScope& meter,
                          const Interval& interval) {
    Seconds sum = 0;
    for (const auto& [slot, share] : meter.shares) {
        const auto last = run.last_cpu_use.find(slot);
        if (last == run.last_cpu_use.end()) continue;
        const record::CpuUseRow& use = last->second;
        if (use.end > use.start && use.end > interval.end - oldest_cpu_use) {
            sum += use.cpu_seconds * interval.length() / (use.end - use.start);
        }
    }
    return sum;
}

Power power_of(const record::RunState& run) {
    IdVector<MeterId, record::MeterRow> meters;
    for (const auto& [id, meter] : run.meters) {
        if (run.is_last_leg(meter.leg)) meters.add(meter);
    }
    const IdVector<MeterId, MeterScope> scopes = scopes_of(meters, run.slots);
    Power power;
    for (const MeterId place : meters.ids()) {
        const auto last = run.last_readings.find(meters[place].meter);
        if (last == run.last_readings.end()) continue;
        const MeterReading reading = reading_of(last->second);
        const Seconds seconds = reading.interval.length();
        if (reading.source == ReadingSource::missing || seconds <= 0 ||
            run.last_moment - reading.interval.end > oldest_reading) {
            ++power.silent_meters;
            continue;
        }
        const MeterScope& meter = scopes[place];
        const Microjoules held =
            held_part(meter, reading, cpu_seconds_under(run, meter, reading.interval)).energy;
        if (std::isnan(power.watts)) power.watts = power.not_held_watts = 0;
        power.watts += to_joules(held) / seconds;
        power.not_held_watts += to_joules(reading.energy - held) / seconds;
        power.is_estimated |= reading.source == ReadingSource::estimated || !meter.is_wholly_held();
    }
    return power;
}

}  // namespace

Phase phase_of(const record::RunState& run, bool is_live) {
    if (run.legs.empty()) return is_live ? Phase::starting : Phase::killed;
    const record::RunRow& leg = *std::prev(run.legs.end());
    if (leg.state == record::LegState::finished) return Phase::finished;
    if (leg.stop_reason == record::StopReason::killed) return Phase::killed;
    if (leg.state == record::LegState::interrupted) return Phase::interrupted;
    if (!is_live) return Phase::killed;
    if (!leg.note.empty()) return Phase::stopping;
    // The pools are recorded with the jobs, once the slots have been probed.
    return run.pools.empty() ? Phase::starting : Phase::running;
}

std::string_view Power::source() const {
    if (std::isnan(watts)) return "missing";
    return is_estimated ? "estimated" : "measured";
}

RunStatus::RunStatus(const record::RunState& folded, bool is_live, Time time)
    : run(folded),
      phase(phase_of(folded, is_live)),
      leg(folded.legs.empty() ? record::RunRow{} : *std::prev(folded.legs.end())),
      now(goes_on() ? std::max(time, folded.last_moment) : folded.last_moment),
      tenants(folded.slots.size()),
      power(goes_on() ? power_of(folded) : Power{}),
      unmet_before_{0} {
    for (const record::JobHistory& job : run.jobs) {
        const JobState state = job.row.state;
        ++counts_.at(static_cast<std::size_t>(state));
        unmet_before_.push_back(unmet_before_.back() + (state == JobState::succeeded ? 0 : 1));
        if (state != JobState::running) continue;
        for (const SlotId slot : job.slots) tenants[slot] = job.row.job;
    }
    for (const record::SlotRow& slot : run.slots) {
        if (slot.leg == leg.leg) slots.push_back(slot.slot);
    }
    for (const auto& [pool, members] : run.pools) {
        free_slots_[pool] = static_cast<std::size_t>(std::ranges::count_if(
            members, [&](SlotId slot) { return !tenants[slot] && run.slots[slot].fault.empty(); }));
    }
    work_left = time_left_of(*this);
}

bool RunStatus::waits(const record::JobHistory& job) const {
    const JobState state = job.row.state;
    return state == JobState::queued || state == JobState::interrupted;
}

std::string RunStatus::awaited_by(const record::JobHistory& job) const {
    std::size_t unmet = 0;
    std::string first;
    for (const JobRange range : job.after) {
        const std::size_t before = unmet_before_[range.first];
        unmet += unmet_before_[range.last] - before;
        if (unmet == 0 || !first.empty()) continue;
        const auto past = std::ranges::upper_bound(unmet_before_, before) - unmet_before_.begin();
        first = in_quotes(run.jobs[id_at<JobId>(static_cast<std::size_t>(past - 1))].row.name);
    }
    return unmet > 1 ? fmt::format("{} and {} more", first, unmet - 1) : first;
}

std::string RunStatus::why_it_waits(const record::JobHistory& job) const {
    if (phase == Phase::starting) return "the run is starting";
    if (!job.row.note.empty()) return job.row.note;
    if (const std::string awaited = awaited_by(job); !awaited.empty()) {
        return "it comes after " + awaited;
    }
    if (phase != Phase::running || job.row.state == JobState::interrupted) {
        return "it needs the run to be resumed";
    }
    const auto pool = free_slots_.find(job.row.pool);
    const std::size_t free = pool == free_slots_.end() ? 0 : pool->second;
    const auto needed = static_cast<std::size_t>(job.row.slots);
    const std::string need = "it needs " + counted(needed, "slot");
    if (free == 0) return need + ", and none is free";
    if (free < needed) {
        return fmt::format("{}, and {} {} free", need, free, free == 1 ? "is" : "are");
    }
    return need + (needed == 1
                       ? "; the free ones are kept for a job ahead, or rest after a failure"
                       : "; the free ones are kept for a job ahead, or lie in another shape");
}

std::vector<JobId> jobs_named(const record::RunState& run, const std::string& name) {
    std::vector<JobId> named;
    Words names;
    for (const record::JobHistory& job : run.jobs) {
        const record::JobRow& row = job.row;
        const std::string& entry = row.sweep.empty() ? row.name : row.sweep;
        if (row.name == name || entry == name) named.push_back(row.job);
        if (names.empty() || names.back() != entry) names.push_back(entry);
    }
    if (named.empty()) {
        throw InputError(
            fmt::format("no job is named {}; {}", in_quotes(name),
                        names.empty() ? "the run has none yet" : suggest(name, names)));
    }
    return named;
}

}  // namespace berth::analysis
