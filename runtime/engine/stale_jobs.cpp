#include "runtime/engine/stale_jobs.hpp"

#include <unordered_map>

namespace berth::runtime {
namespace {

/// The jobs that wait for each job or sweep in one way. Each is handed out once for each name that
/// it waits for, so a sweep after a sweep costs the sum of their sizes.
class Followers {
public:
    /// Only the jobs that are in `state` are kept.
    Followers(const JobTable& jobs, Relation relation, JobState state) : jobs_(&jobs) {
        for (const JobId id : jobs.ids()) {
            if (!jobs[id].is_given() || jobs[id].state != state) continue;
            jobs[id].spec.visit_awaited([&](const std::string& name, Relation how) {
                if (how == relation) by_name_[name].push_back(id);
            });
        }
    }

    /// Appends those that wait for the job or its sweep, unless they are marked, and marks them.
    void take(JobId job, IdVector<JobId, bool>& is_marked, std::vector<JobId>& found) {
        const JobSpec& spec = (*jobs_)[job].spec;
        for (const std::string* name : {&spec.name, &spec.job_template->name}) {
            const auto waiting = by_name_.extract(*name);
            if (!waiting) continue;
            for (const JobId id : waiting.mapped()) {
                if (!is_marked[id]) found.push_back(id);
                is_marked[id] = true;
            }
        }
    }

private:
    const JobTable* jobs_;
    std::unordered_map<std::string_view, std::vector<JobId>> by_name_;
};

}  // namespace

std::vector<JobId> stale_jobs(const JobTable& jobs, const std::vector<JobId>& to_run,
                              const std::function<bool(JobId)>& has_news) {
    Followers after(jobs, Relation::after, JobState::succeeded);
    Followers after_any(jobs, Relation::after_any, JobState::succeeded);
    IdVector<JobId, bool> is_stale(jobs.size());
    std::vector<JobId> stale;
    for (const JobId id : to_run) {
        after.take(id, is_stale, stale);
        if (has_news(id)) after_any.take(id, is_stale, stale);
    }
    // The list grows as it is read.
    for (std::size_t next = 0; next != stale.size(); ++next) {
        after.take(stale[next], is_stale, stale);
        after_any.take(stale[next], is_stale, stale);
    }
    return stale;
}

std::optional<JobId> running_after(const JobTable& jobs, const std::vector<JobId>& earlier) {
    IdVector<JobId, bool> is_found(jobs.size());
    std::vector<JobId> found;
    for (const Relation relation : {Relation::after, Relation::after_any}) {
        Followers running(jobs, relation, JobState::running);
        for (const JobId id : earlier) running.take(id, is_found, found);
    }
    return found.empty() ? std::nullopt : std::optional(found.front());
}

IdVector<JobId, bool> doomed_jobs(const JobTable& jobs) {
    Followers after(jobs, Relation::after, JobState::queued);
    IdVector<JobId, bool> is_doomed(jobs.size());
    std::vector<JobId> lost;
    for (const JobId id : jobs.ids()) {
        const JobState state = jobs[id].state;
        if (jobs[id].is_given() && has_ended(state) && state != JobState::succeeded) {
            lost.push_back(id);
        }
    }
    for (std::size_t next = 0; next != lost.size(); ++next) after.take(lost[next], is_doomed, lost);
    return is_doomed;
}

}  // namespace berth::runtime
