#include "policies/scheduling/dependencies.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "policies/core/statistics.hpp"

namespace berth {

void Dependencies::grow(std::size_t job_count) {
    jobs_.make_room_for(job_count - std::min(job_count, jobs_.size()));
    while (jobs_.size() < job_count) jobs_.add({});
}

Dependencies::Gate& Dependencies::gate_for(const Prerequisite& range) {
    const auto [entry, is_new] = gates_.try_emplace({range.first, range.last, range.until});
    Gate& gate = entry->second;
    if (!is_new) return gate;
    gate.until = range.until;
    for (const JobId job : range) {
        jobs_[job].gates.push_back(&gate);
        const std::optional<bool> succeeded = jobs_[job].succeeded;
        if (succeeded && gate.is_met_by(*succeeded)) continue;
        if (succeeded) gate.blockers.insert(job);
        ++gate.unmet;
    }
    return gate;
}

Dependencies::Verdict Dependencies::add(JobId job, std::span<const Prerequisite> after) {
    const bool is_new = !std::exchange(jobs_[job].is_added, true);
    Verdict verdict;
    for (const Prerequisite& range : after) {
        Gate& gate = gate_for(range);
        if (!gate.blockers.empty()) verdict.blocked_by = *gate.blockers.rbegin();
        if (!is_new) continue;
        gate.waiters.push_back(job);
        if (gate.unmet > 0) ++jobs_[job].closed_gates;
    }
    verdict.ready = jobs_[job].closed_gates == 0;
    return verdict;
}

Dependencies::Effects Dependencies::on_end(JobId job, bool has_succeeded) {
    jobs_[job].succeeded = has_succeeded;
    Effects effects;
    for (Gate* gate : jobs_[job].gates) {
        if (!gate->is_met_by(has_succeeded)) {
            gate->blockers.insert(job);
            if (gate->blockers.size() > 1) continue;  // the first has blocked them all
            std::ranges::copy(gate->waiters, std::back_inserter(effects.blocked));
        } else if (--gate->unmet == 0) {
            for (const JobId waiter : gate->waiters) {
                if (--jobs_[waiter].closed_gates == 0) effects.ready.push_back(waiter);
            }
        }
    }
    return effects;
}

std::vector<JobId> Dependencies::on_revival(JobId job) {
    const std::optional<bool> succeeded = std::exchange(jobs_[job].succeeded, std::nullopt);
    std::vector<JobId> held_back;
    if (!succeeded) return held_back;
    for (Gate* gate : jobs_[job].gates) {
        if (!gate->is_met_by(*succeeded)) {
            gate->blockers.erase(job);
        } else if (gate->unmet++ == 0) {
            for (const JobId waiter : gate->waiters) {
                if (jobs_[waiter].closed_gates++ == 0) held_back.push_back(waiter);
            }
        }
    }
    return held_back;
}

namespace {

/// One node between the jobs in a range and those that wait for it.
struct Awaited {
    JobRange members;
    std::size_t waiters_left = 0;
    Seconds longest = 0;
};
using AwaitedRanges = std::map<std::pair<std::size_t, std::size_t>, Awaited>;

/// Without the members below `first`, which came earlier.
AwaitedRanges ranges_awaited_by(std::span<const JobRequest> jobs, std::size_t first) {
    AwaitedRanges ranges;
    for (const JobRequest& job : jobs) {
        for (const JobRange earlier : job.after) {
            Awaited& range = ranges[{earlier.first, earlier.last}];
            range.members = {std::max(earlier.first, first), std::max(earlier.last, first)};
            ++range.waiters_left;
        }
    }
    return ranges;
}

Seconds mean_estimate(std::span<const JobRequest> jobs) {
    std::vector<Seconds> estimates;
    for (const JobRequest& job : jobs) {
        if (job.estimate) estimates.push_back(*job.estimate);
    }
    return estimates.empty() ? 1 : mean(estimates);
}

}  // namespace

std::vector<Seconds> chains_after(std::span<const JobRequest> jobs, std::size_t first) {
    const Seconds typical = mean_estimate(jobs);
    AwaitedRanges ranges = ranges_awaited_by(jobs, first);
    std::vector<std::size_t> ranges_left(jobs.size());
    for (const auto& [bounds, range] : ranges) {
        for (const JobId member : range.members) ++ranges_left[index_of(member) - first];
    }

    std::vector<Seconds> chains(jobs.size());
    std::vector<std::size_t> known;
    for (std::size_t job = 0; job < jobs.size(); ++job) {
        if (ranges_left[job] == 0) known.push_back(job);
    }
    for (std::size_t next = 0; next < known.size(); ++next) {
        const JobRequest& job = jobs[known[next]];
        for (const JobRange earlier : job.after) {
            Awaited& range = ranges[{earlier.first, earlier.last}];
            range.longest =
                std::max(range.longest, job.estimate.value_or(typical) + chains[known[next]]);
            for (const JobId id : --range.waiters_left == 0 ? range.members : JobRange{}) {
                const std::size_t member = index_of(id) - first;
                chains[member] = std::max(chains[member], range.longest);
                if (--ranges_left[member] == 0) known.push_back(member);
            }
        }
    }
    return chains;
}

std::vector<std::size_t> find_cycle(const std::vector<std::vector<std::size_t>>& edges) {
    // Depth-first, with its own stack: a chain of jobs may be longer than the call stack is deep.
    enum class Mark : std::uint8_t { unseen, on_path, done };
    std::vector<Mark> marks(edges.size(), Mark::unseen);
    std::vector<std::size_t> edges_followed(edges.size());
    for (std::size_t root = 0; root < edges.size(); ++root) {
        std::vector<std::size_t> path{root};
        while (!path.empty()) {
            const std::size_t at = path.back();
            if (edges_followed[at] == edges[at].size()) {
                marks[at] = Mark::done;
                path.pop_back();
                continue;
            }
            marks[at] = Mark::on_path;
            const std::size_t next = edges[at][edges_followed[at]++];
            if (marks[next] == Mark::on_path) return {std::ranges::find(path, next), path.end()};
            if (marks[next] == Mark::unseen) path.push_back(next);
        }
    }
    return {};
}

}  // namespace berth
