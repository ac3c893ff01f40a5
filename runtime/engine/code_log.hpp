#pragma once

#include <future>
#include <map>
#include <set>
#include <span>

#include "runtime/code/code_watch.hpp"
#include "runtime/code/snapshot.hpp"
#include "runtime/engine/run_event.hpp"
#include "runtime/engine/run_log.hpp"
#include "runtime/jobs/job_table.hpp"

namespace berth::runtime {

/// Gives each attempt's row its code, and has the jobs with `snapshot` run from theirs.
class CodeLog {
public:
    using Notify = std::function<void(Notice)>;

    /// The log and the jobs must outlive it. The folder is absolute.
    CodeLog(RunLog& log, const JobTable& jobs, record::RunFolder folder,
            const record::RunState& past, Notify notify);

    /// Finds the earlier legs' snapshots for those jobs, and takes one for the rest, or for all if
    /// `anew`. That is done on another thread, and the result is for `adopt`.
    [[nodiscard]] std::future<Snapshots> freeze(std::vector<SharedTemplate> jobs, bool anew) const;
    void adopt(const Snapshots& snapshots);

    /// The row gets the code as it was last seen, and is revised if that turns out to be stale.
    void start(record::AttemptRow& attempt, std::span<PlannedRank> ranks);
    void end(record::AttemptRow& attempt);

    /// Gives the row of a running attempt its code, as far as that is known now.
    void update(record::AttemptRow& attempt) const;

    /// Call it several times a second. It never waits.
    void tick();

    /// For when no job runs any more. A leg in haste copies no outputs to another file system.
    void finish(bool is_in_haste);

private:
    /// A job, sweep or study.
    struct Kind {
        CodeWatch::Subject* subject =
            nullptr;  ///< Null if it has a snapshot, or no code of its own.
        std::unique_ptr<FrozenCode> frozen;

        /// The name that the code had when the kind first ran it. A commit gives it another.
        std::optional<CodeVersion> version;
    };

    /// How many of a sweep's attempts, other than those that failed, have run each version.
    using Versions = std::map<std::pair<std::string, std::string>, std::size_t>;

    [[nodiscard]] Kind& kind_of(JobId job);
    void settle(record::AttemptRow attempt, const CodeVersion& seen);
    void count(const record::AttemptRow& attempt);

    RunLog* log_;
    const JobTable* jobs_;
    record::RunFolder folder_;
    Notify notify_;
    CodeWatch watch_;
    Snapshots snapshots_;
    std::map<KindId, Kind> kinds_;

    struct Running {
        record::AttemptRow row;
        bool is_counted = false;
    };
    std::map<JobId, Running> running_;
    std::map<std::string, Versions> versions_;  ///< By sweep.
    std::set<std::string> warned_of_;
};

/// The templates that have `snapshot`.
[[nodiscard]] std::vector<SharedTemplate> wanting_snapshots(const JobTable& jobs);

}  // namespace berth::runtime
