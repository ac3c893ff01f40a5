#include "analysis/replay/skip_causes.hpp"

namespace berth::analysis {
namespace {

/// A chain of skipped jobs may be longer than the call stack is deep.
constexpr int longest_chain_followed = 1000;

}  // namespace

SkipCauses::SkipCauses(const RunSummary& run) : run_(&run) {
    for (const record::DependencyRow& row : run.dependencies) {
        if (row.any_outcome == 0 && run.jobs[row.job].attempts.empty()) {
            rows_of_skipped_.emplace(row.job, &row);
        }
    }
}

std::optional<JobId> SkipCauses::last_behind(const record::DependencyRow& row) {
    const std::optional<JobId> cause =
        row.any_outcome != 0 ? last_failure_in(row, 0) : std::nullopt;
    // With several failures before it, a job is skipped at the first, and another may end later.
    const bool came_first = cause && run_->jobs[*cause].attempts.back().end <=
                                         run_->jobs[row.job].attempts.back().start;
    return came_first ? cause : std::nullopt;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth has a limit
std::optional<JobId> SkipCauses::last_failure_in(const record::DependencyRow& row, int depth) {
    const auto [entry, is_new] = known_.try_emplace({row.leg, row.first, row.last});
    std::optional<JobId>& last = entry->second;
    if (!is_new || depth > longest_chain_followed) return last;
    const auto end_of = [this](JobId id) { return run_->jobs[id].attempts.back().end; };
    for (const JobId id : JobRange{index_of(row.first), index_of(row.last) + 1}) {
        const JobSummary& job = run_->jobs[id];
        std::optional<JobId> cause;
        if (!job.attempts.empty() && job.job.state != JobState::succeeded) cause = id;
        for (auto [own, end] = rows_of_skipped_.equal_range(id); own != end && !cause; ++own) {
            if (own->second->leg == row.leg) cause = last_failure_in(*own->second, depth + 1);
        }
        if (cause && (!last || end_of(*cause) > end_of(*last))) last = cause;
    }
    return last;
}

}  // namespace berth::analysis
