#include "analysis/status/run_status.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "analysis/costs/run_summary.hpp"
#include "analysis/costs/running_mean.hpp"
#include "analysis/costs/scopes.hpp"
#include "analysis/text/words.hpp"
#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// A meter's window is closed after 30 s, whether or not it has answered.
constexpr Seconds oldest_reading = 45;

/// A supervisor reports its rank's CPU time once a second, and not at all while the rank sleeps.
constexpr Seconds oldest_cpu_use = 1.5;

/// Each of a slot's tenants is taken to have gone on at the rate that was last reported there.
Seconds cpu_seconds_under(const RunStatus& status, const MeterScope& meter,
                          const Interval& interval) {
    const record::RunState& run = status.run;
    Seconds sum = 0;
    for (const auto& [slot, share] : meter.shares) {
        const auto last = run.last_cpu_use.find(slot);
        if (last == run.last_cpu_use.end()) continue;
        const record::CpuUseRow& use = last->second;
        if (use.end > use.start && use.end > interval.end - oldest_cpu_use) {
            const auto tenants = static_cast<double>(status.tenants[slot].size());
            sum += std::max(1.0, tenants) * use.cpu_seconds * interval.length() /
                   (use.end - use.start);
        }
    }
    return sum;
}

Power power_of(const RunStatus& status) {
    const record::RunState& run = status.run;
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
            held_part(meter, reading, cpu_seconds_under(status, meter, reading.interval)).energy;
        if (std::isnan(power.watts)) power.watts = power.not_held_watts = 0;
        power.watts += to_joules(held) / seconds;
        power.not_held_watts += to_joules(reading.energy - held) / seconds;
        power.is_estimated |= reading.source == ReadingSource::estimated || !meter.is_wholly_held();
    }
    return power;
}

/// How many members of a sweep can run at once, by its `max_parallel` and by the nodes' memory.
class SweepRoom {
public:
    explicit SweepRoom(const record::RunState& run) {
        for (const auto& [pool, slots] : run.pools) {
            for (const SlotId slot : slots) {
                node_rams_[pool][run.slots[slot].node] = run.slots[slot].node_ram_bytes;
            }
        }
    }

    /// 0 if there is no limit.
    std::size_t operator()(const record::JobRow& job) {
        if (job.sweep.empty() || (job.max_parallel <= 0 && std::isnan(job.ram_bytes))) return 0;
        const auto [known, is_new] = rooms_.try_emplace(job.sweep);
        if (!is_new) return known->second;
        double ranks = node_rams_[job.pool].empty() ? unknown : 0;
        for (const auto& [node, ram] : node_rams_[job.pool]) {
            ranks += std::floor(ram / job.ram_bytes);
        }
        const double most = std::fmin(std::floor(ranks / job.ranks),
                                      job.max_parallel > 0 ? job.max_parallel : INT32_MAX);
        return known->second = static_cast<std::size_t>(most);
    }

private:
    std::map<PoolId, std::map<std::string_view, double>> node_rams_;
    std::map<std::string_view, std::size_t> rooms_;
};

/// The forecast knows only whole slots, so each is cut into as many parts as it can have tenants.
/// Jobs with `share = true` are taken to go on sharing as they do now.
class SlotParts {
public:
    explicit SlotParts(const RunStatus& status) : status_(&status) {
        std::map<PoolId, RunningMean> crowds;
        for (const std::vector<JobId>& tenants : status.tenants) {
            if (tenants.empty()) continue;
            const record::JobRow& job = status.run.jobs[tenants.front()].row;
            if (job.share != 0) crowds[job.pool].add(static_cast<double>(tenants.size()));
        }
        for (const auto& [pool, crowd] : crowds) sharers_[pool] = std::round(crowd.value);
        for (const record::JobHistory& job : status.run.jobs) {
            if (!has_ended(job.row.state)) in_a_slot_ = std::max(in_a_slot_, to_a_slot(job.row));
        }
    }

    [[nodiscard]] std::size_t on_each_slot_of(const record::JobRow& job) const {
        return static_cast<std::size_t>(std::max(1.0, std::round(in_a_slot_ / to_a_slot(job))));
    }

    /// Adds the tenant of each of the slot's parts, if it has one.
    void list(SlotId slot, std::vector<std::optional<JobId>>& parts) const {
        const std::size_t end = parts.size() + static_cast<std::size_t>(in_a_slot_);
        for (const JobId job : status_->tenants[slot]) {
            parts.insert(parts.end(), on_each_slot_of(status_->run.jobs[job].row), job);
        }
        parts.resize(end);
    }

private:
    [[nodiscard]] double to_a_slot(const record::JobRow& job) const {
        constexpr double most = 100;
        constexpr double rounding = 1e-6;
        if (job.share != 0 && sharers_.contains(job.pool)) return sharers_.at(job.pool);
        return std::min(most, std::floor(1 / fraction_of(job) + rounding));
    }

    const RunStatus* status_;
    std::map<PoolId, double> sharers_;
    double in_a_slot_ = 1;
};

JobToForecast job_to_forecast(const record::JobHistory& job, SweepRoom& room,
                              const SlotParts& parts, Time now) {
    const record::JobRow& row = job.row;
    JobToForecast result{
        .stage = JobToForecast::Stage::waiting,
        .sweep = row.sweep,
        .estimate = std::isnan(row.estimate) ? std::nullopt : std::optional(row.estimate),
        .slots = static_cast<std::size_t>(row.slots) * parts.on_each_slot_of(row),
        .pool = row.pool,
        .after = job.after,
        .most_at_once = room(row)};
    if (waits(job)) return result;
    const bool is_running = row.state == JobState::running;
    result.stage = is_running ? JobToForecast::Stage::running : JobToForecast::Stage::ended;
    if (!job.last_attempt) return result;
    const record::AttemptRow& attempt = *job.last_attempt;
    // An attempt that started from a checkpoint did only a part of the work.
    const bool did_it_all =
        attempt.state == JobState::succeeded && (row.checkpoints == 0 || attempt.attempt == 0);
    if (is_running || did_it_all) {
        result.seconds_run = (is_running ? now : attempt.end) - attempt.start;
    }
    return result;
}

TimeLeft time_left_of(const RunStatus& status) {
    const record::RunState& run = status.run;
    SweepRoom room(run);
    const SlotParts parts(status);
    RunToForecast input{
        run.jobs.size(),
        [&](JobId id) { return job_to_forecast(run.jobs[id], room, parts, status.now); },
        {}};
    for (const auto& [pool, slots] : run.pools) {
        for (const SlotId slot : slots) {
            if (run.slots[slot].fault.empty()) parts.list(slot, input.tenants[pool]);
        }
    }
    return forecast_time_left(input);
}

}  // namespace

Phase phase_of(const record::RunState& run, bool is_live) {
    if (run.legs.empty()) return is_live ? Phase::starting : Phase::killed;
    const record::RunRow& leg = *run.last_leg();
    if (leg.state == record::LegState::finished) {
        const auto& service = run.service;
        const bool has_failed = service && service->leg == leg.leg && !service->failure.empty();
        return has_failed ? Phase::failed : Phase::finished;
    }
    if (leg.stop_reason == record::StopReason::killed) return Phase::killed;
    if (leg.state == record::LegState::interrupted) return Phase::interrupted;
    if (!is_live) return Phase::killed;
    if (leg.stop_reason != record::StopReason::none) return Phase::stopping;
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
      leg(folded.legs.empty() ? record::RunRow{} : *folded.last_leg()),
      now(goes_on() ? std::max(time, folded.last_moment) : folded.last_moment),
      tenants(folded.slots.size()),
      unmet_before_{0},
      unended_before_{0} {
    for (const record::JobHistory& job : run.jobs) {
        const JobState state = job.row.state;
        ++counts_.at(static_cast<std::size_t>(state));
        unmet_before_.push_back(unmet_before_.back() + (state == JobState::succeeded ? 0 : 1));
        unended_before_.push_back(unended_before_.back() + (has_ended(state) ? 0 : 1));
        if (state != JobState::running) continue;
        for (const SlotId slot : job.slots) tenants[slot].push_back(job.row.job);
    }
    for (const record::SlotRow& slot : run.slots) {
        if (slot.leg == leg.leg) slots.push_back(slot.slot);
    }
    if (goes_on()) power = power_of(*this);
    work_left = time_left_of(*this);
}

RunStatus::Awaited RunStatus::awaited_by(const record::JobHistory& job) const {
    Awaited awaited;
    for (const Prerequisite& range : job.after) {
        const std::vector<std::size_t>& sums =
            range.until == Prerequisite::Until::ended ? unended_before_ : unmet_before_;
        const std::size_t unmet = sums[range.last] - sums[range.first];
        if (unmet > 0 && awaited.count == 0) {
            const auto past = std::ranges::upper_bound(sums, sums[range.first]);
            awaited.first = id_at<JobId>(static_cast<std::size_t>(past - sums.begin() - 1));
        }
        awaited.count += unmet;
    }
    return awaited;
}

std::string whole_duration(Seconds seconds) {
    return seconds < 99.5 ? fmt::format("{:.0f} s", std::max(0.0, seconds))
                          : duration(std::max(100.0, seconds));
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
