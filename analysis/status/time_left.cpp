#include "analysis/status/time_left.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <queue>

#include "analysis/status/run_status.hpp"
#include "policies/core/statistics.hpp"

namespace berth::analysis {
namespace {

std::map<std::string_view, Seconds> lengths_of_sweeps(const record::RunState& run) {
    std::map<std::string_view, std::vector<Seconds>> samples;
    for (const record::JobHistory& job : run.jobs) {
        const auto& attempt = job.last_attempt;
        if (job.row.sweep.empty() || !attempt || attempt->state != JobState::succeeded) continue;
        // From a checkpoint it did only a part of the work.
        if (job.row.checkpoints != 0 && attempt->attempt > 0) continue;
        samples[job.row.sweep].push_back(attempt->end - attempt->start);
    }
    std::map<std::string_view, Seconds> lengths;
    for (const auto& [sweep, seconds] : samples) lengths[sweep] = mean(seconds);
    return lengths;
}

/// From now, when each job ends and each slot comes free.
class Timetable {
public:
    /// `left` is how long each job has still to run.
    Timetable(const RunStatus& status, IdVector<JobId, Seconds> left) : ends_(std::move(left)) {
        for (const auto& [pool, slots] : status.run.pools) {
            for (const SlotId slot : slots) {
                if (!status.run.slots[slot].fault.empty()) continue;
                const std::optional<JobId> tenant = status.tenants[slot];
                free_at_[pool].push(tenant ? ends_[*tenant] : 0);
            }
        }
    }

    void place(const record::JobHistory& job) {
        Seconds start = 0;
        for (const JobRange awaited : job.after) start = std::max(start, end_of(awaited));
        auto& free_at = free_at_[job.row.pool];
        const std::size_t taken = std::min(free_at.size(), static_cast<std::size_t>(job.row.slots));
        for (std::size_t i = 0; i < taken; ++i, free_at.pop()) {
            start = std::max(start, free_at.top());
        }
        ends_[job.row.job] += start;
        for (std::size_t i = 0; i < taken; ++i) free_at.push(ends_[job.row.job]);
    }

    /// Remembered, for each member of a sweep asks the same.
    Seconds end_of(JobRange jobs) {
        const auto [known, is_new] = range_ends_.try_emplace({jobs.first, jobs.last}, 0);
        if (is_new) {
            for (const JobId id : jobs) known->second = std::max(known->second, ends_[id]);
        }
        return known->second;
    }

private:
    IdVector<JobId, Seconds> ends_;
    std::map<PoolId, std::priority_queue<Seconds, std::vector<Seconds>, std::greater<>>> free_at_;
    std::map<std::pair<std::size_t, std::size_t>, Seconds> range_ends_;
};

}  // namespace

TimeLeft time_left_of(const RunStatus& status) {
    const record::RunState& run = status.run;
    const auto lengths = lengths_of_sweeps(run);
    TimeLeft result;
    bool any_is_timed = false;
    IdVector<JobId, Seconds> left(run.jobs.size(), 0);
    std::vector<const record::JobHistory*> waiting;
    for (const record::JobHistory& job : run.jobs) {
        const bool runs = job.row.state == JobState::running;
        if (!runs && !status.waits(job)) continue;
        if (!runs) waiting.push_back(&job);
        const auto sweep = lengths.find(job.row.sweep);
        Seconds seconds = sweep != lengths.end() ? sweep->second : job.row.estimate;
        if (runs && job.last_attempt) seconds -= status.now - job.last_attempt->start;
        // Nothing is known of a job that has outrun its estimate.
        if (std::isnan(seconds) || seconds < 0) {
            ++result.untimed_jobs;
        } else {
            left[job.row.job] = seconds;
            any_is_timed = true;
        }
    }
    if (!any_is_timed) return result;

    // Those that wait for others must not keep slots from those that do not.
    std::ranges::stable_partition(waiting,
                                  [](const record::JobHistory* job) { return job->after.empty(); });
    Timetable timetable(status, std::move(left));
    for (const record::JobHistory* job : waiting) timetable.place(*job);
    result.seconds = timetable.end_of(run.jobs.ids());
    return result;
}

}  // namespace berth::analysis
