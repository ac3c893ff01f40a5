#include "policies/scheduling/dependencies.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>
namespace berth {

void Dependencies::grow(std::size_t job_count) {
    while (jobs_.size() < job_count) jobs_.add({});
}

Dependencies::Gate& Dependencies::gate_for(JobRange range) {
    const auto [entry, is_new] = gates_.try_emplace({range.first, range.last});
    Gate& gate = entry->second;
    if (!is_new) return gate;
    for (const JobId job : range) {
        const std::optional<bool> succeeded = jobs_[job].succeeded;
        if (succeeded == true) continue;
        if (succeeded == false) gate.blocked_by = job;
        ++gate.unfinished;
        jobs_[job].gates.push_back(&gate);
    }
    return gate;
}

Dependencies::Verdict Dependencies::add(JobId job, std::span<const JobRange> after) {
    Verdict verdict;
    for (const JobRange range : after) {
        Gate& gate = gate_for(range);
        if (gate.unfinished == 0) continue;
        if (gate.blocked_by) verdict.blocked_by = gate.blocked_by;
        gate.waiters.push_back(job);
        ++jobs_[job].closed_gates;
    }
    verdict.ready = jobs_[job].closed_gates == 0;
    return verdict;
}

std::vector<JobId> Dependencies::on_success(JobId job) {
    jobs_[job].succeeded = true;
    std::vector<JobId> ready;
    for (Gate* gate : jobs_[job].gates) {
        if (--gate->unfinished > 0) continue;
        for (const JobId waiter : std::exchange(gate->waiters, {})) {
            if (--jobs_[waiter].closed_gates == 0) ready.push_back(waiter);
        }
    }
    return ready;
}

std::vector<JobId> Dependencies::on_failure(JobId job) {
    jobs_[job].succeeded = false;
    std::vector<JobId> blocked;
    for (Gate* gate : jobs_[job].gates) {
        gate->blocked_by = job;
        blocked.insert(blocked.end(), gate->waiters.begin(), gate->waiters.end());
        gate->waiters.clear();
    }
    return blocked;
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
