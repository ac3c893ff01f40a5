#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "analysis/costs/run_summary.hpp"

namespace berth::analysis {

/// A replay leaves out the jobs that were skipped. A job that waited for them to end did in truth
/// wait for the failures that skipped them.
class SkipCauses {
public:
    /// `run` must outlive this.
    explicit SkipCauses(const RunSummary& run);

    /// For a row of after_any: the last to end of the failed jobs that it names, and of those that
    /// skipped one that it names.
    [[nodiscard]] std::optional<JobId> last_behind(const record::DependencyRow& row);

private:
    [[nodiscard]] std::optional<JobId> last_failure_in(const record::DependencyRow& row, int depth);

    const RunSummary* run_;
    std::multimap<JobId, const record::DependencyRow*> rows_of_skipped_;
    std::map<std::tuple<LegId, JobId, JobId>, std::optional<JobId>> known_;
};

}  // namespace berth::analysis
