#include "runtime/engine/retry.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "policies/core/named.hpp"
#include "policies/scheduling/dependencies.hpp"
#include "runtime/engine/stale_jobs.hpp"

namespace berth::runtime {
namespace {

/// Those of `undecided` that would run, in order, if all that runs from now on succeeded.
std::vector<JobId> order_if_all_succeed(const JobTable& jobs, std::set<JobId> undecided) {
    Dependencies dependencies;
    dependencies.grow(jobs.size());
    for (const JobId id : jobs.ids()) {
        if (undecided.contains(id)) continue;
        const JobState state = jobs[id].state;
        dependencies.on_end(id, state == JobState::succeeded || !has_ended(state));
    }
    std::deque<std::pair<JobId, bool>> endings;
    Prerequisites prerequisites(jobs);
    for (const JobId id : undecided) {
        const auto [ready, blocked_by] = dependencies.add(id, prerequisites.of(jobs[id].spec));
        if (ready || blocked_by) endings.emplace_back(id, ready);
    }
    std::vector<JobId> order;
    for (; !endings.empty(); endings.pop_front()) {
        const auto [id, runs] = endings.front();
        if (undecided.erase(id) == 0) continue;
        if (runs) order.push_back(id);
        const auto [ready, blocked] = dependencies.on_end(id, runs);
        for (const JobId waiter : ready) endings.emplace_back(waiter, true);
        for (const JobId waiter : blocked) endings.emplace_back(waiter, false);
    }
    return order;
}

[[noreturn]] void refuse_to_retry(const Job& job) {
    const bool is_blocked = has_ended(job.state) && job.state != JobState::succeeded;
    throw InputError(
        is_blocked
            ? fmt::format("{} comes after a job that did not succeed; retry that one too",
                          in_quotes(job.spec.name))
            : fmt::format("none of those jobs has failed or been cancelled: {} {} {}",
                          in_quotes(job.spec.name), job.state == JobState::succeeded ? "has" : "is",
                          name_of(job.state)));
}

}  // namespace

std::vector<JobId> jobs_to_revive(const JobTable& jobs, const std::vector<JobId>& asked) {
    if (asked.empty()) throw InputError("no job has failed, so there is none to retry");
    std::set<JobId> candidates;
    for (const JobId id : asked) {
        const JobState state = jobs[id].state;
        if (state == JobState::failed || state == JobState::cancelled) candidates.insert(id);
    }
    const JobId first = candidates.empty() ? asked.front() : *candidates.begin();
    for (const JobId id : jobs.ids()) {
        if (jobs[id].is_given() && jobs[id].state == JobState::skipped) candidates.insert(id);
    }
    std::vector<JobId> revived = order_if_all_succeed(jobs, std::move(candidates));
    if (revived.empty()) refuse_to_retry(jobs[first]);
    std::ranges::copy(stale_jobs(jobs, revived, [](JobId /*id*/) { return true; }),
                      std::back_inserter(revived));
    if (const std::optional<JobId> reader = running_after(jobs, revived)) {
        throw InputError(
            fmt::format("{} is running on what those jobs left; retry them when it has ended, or "
                        "cancel it first",
                        in_quotes(jobs[*reader].spec.name)));
    }
    for (const JobId id : revived) {
        const JobKind& kind = jobs.kinds()[jobs[id].kind];
        if (kind.is_open) kind.job_template->reject("is a replica, which only its service starts");
        if (!kind.request) kind.job_template->reject("does not fit the slots that the run has now");
    }
    return revived;
}

}  // namespace berth::runtime
