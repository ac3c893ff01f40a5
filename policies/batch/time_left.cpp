#include "policies/batch/time_left.hpp"

#include <algorithm>
#include <queue>
#include <set>
#include <utility>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

using Stage = JobToForecast::Stage;

std::map<std::string_view, Seconds> lengths_of_sweeps(const RunToForecast& run) {
    std::map<std::string_view, std::vector<Seconds>> samples;
    for (const JobId id : JobRange{0, run.job_count}) {
        const JobToForecast job = run.job(id);
        if (job.stage == Stage::ended && !job.sweep.empty() && job.seconds_run) {
            samples[job.sweep].push_back(*job.seconds_run);
        }
    }
    std::map<std::string_view, Seconds> lengths;
    for (const auto& [sweep, seconds] : samples) lengths[sweep] = mean(seconds);
    return lengths;
}

std::optional<Seconds> time_to_go(const JobToForecast& job,
                                  const std::map<std::string_view, Seconds>& sweeps) {
    const auto sweep = sweeps.find(job.sweep);
    const std::optional<Seconds> length = sweep != sweeps.end() ? sweep->second : job.estimate;
    const Seconds done = job.seconds_run.value_or(0);
    // Nothing is known of a job that has outrun its estimate.
    if (!length || *length < done) return std::nullopt;
    return *length - done;
}

/// From now, when each job ends and each slot comes free.
class Timetable {
public:
    /// `to_go` is how long each job has still to run.
    Timetable(const RunToForecast& run, IdVector<JobId, Seconds> to_go) : ends_(std::move(to_go)) {
        for (const auto& [pool, tenants] : run.tenants) {
            for (const std::optional<JobId> tenant : tenants) {
                free_at_[pool].insert(tenant ? ends_[*tenant] : 0);
            }
        }
    }

    /// The job, which runs or has been placed, counts against its sweep's limit until it ends.
    void count_in_sweep(JobId id, const JobToForecast& job) {
        if (job.most_at_once > 0) ends_of_members_[job.sweep].push(ends_[id]);
    }

    void place(JobId id, const JobToForecast& job) {
        Seconds start = job.most_at_once > 0 ? await_room_in_sweep(job) : 0;
        for (const JobRange awaited : job.after) start = std::max(start, end_of(awaited));
        auto& free_at = free_at_[job.pool];
        const std::size_t taken = std::min(free_at.size(), job.slots);
        auto slot = free_at.begin();
        for (std::size_t i = 0; i < taken; ++i) start = std::max(start, *slot++);
        // A job that must wait anyway leaves the slots that are free sooner to other jobs.
        for (std::size_t i = 0; i < taken; ++i) {
            free_at.erase(std::prev(free_at.upper_bound(start)));
        }
        ends_[id] += start;
        for (std::size_t i = 0; i < taken; ++i) free_at.insert(ends_[id]);
        count_in_sweep(id, job);
    }

    /// A range's end is remembered, since each member of a sweep asks for the same one.
    Seconds end_of(JobRange jobs) {
        const auto [known, is_new] = range_ends_.try_emplace({jobs.first, jobs.last}, 0);
        if (is_new) {
            for (const JobId id : jobs) known->second = std::max(known->second, ends_[id]);
        }
        return known->second;
    }

private:
    Seconds await_room_in_sweep(const JobToForecast& job) {
        auto& ends = ends_of_members_[job.sweep];
        Seconds time = 0;
        for (; ends.size() >= job.most_at_once; ends.pop()) time = ends.top();
        return time;
    }

    IdVector<JobId, Seconds> ends_;
    std::map<PoolId, std::multiset<Seconds>> free_at_;
    std::map<std::string_view, std::priority_queue<Seconds, std::vector<Seconds>, std::greater<>>>
        ends_of_members_;
    std::map<std::pair<std::size_t, std::size_t>, Seconds> range_ends_;
};

}  // namespace

TimeLeft forecast_time_left(const RunToForecast& run) {
    const auto sweeps = lengths_of_sweeps(run);
    TimeLeft result;
    bool any_is_timed = false;
    IdVector<JobId, Seconds> to_go(run.job_count, 0);
    std::vector<JobId> running;
    std::vector<JobId> waiting;
    for (const JobId id : to_go.ids()) {
        const JobToForecast job = run.job(id);
        if (job.stage == Stage::ended) continue;
        (job.stage == Stage::waiting ? waiting : running).push_back(id);
        if (const std::optional<Seconds> seconds = time_to_go(job, sweeps)) {
            to_go[id] = *seconds;
            any_is_timed = true;
        } else {
            ++result.untimed_jobs;
        }
    }
    if (!any_is_timed) return result;

    // Jobs that wait for others must not keep slots from those that do not.
    std::ranges::stable_partition(waiting, [&](JobId id) { return run.job(id).after.empty(); });
    Timetable timetable(run, std::move(to_go));
    for (const JobId id : running) timetable.count_in_sweep(id, run.job(id));
    for (const JobId id : waiting) timetable.place(id, run.job(id));
    result.seconds = timetable.end_of({0, run.job_count});
    return result;
}

}  // namespace berth
