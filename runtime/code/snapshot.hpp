// The copies of their code that jobs with `snapshot` run from. Jobs that are queued together share
// one.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "record/folder/run_folder.hpp"
#include "runtime/code/code_survey.hpp"
#include "runtime/jobs/contract.hpp"
#include "runtime/process/snapshot_tree.hpp"

namespace berth::runtime {

inline constexpr std::size_t most_snapshot_files = 20'000;

/// One job's or sweep's part of a snapshot.
struct FrozenCode {
    struct Description {
        std::string key;
        CodeVersion version;
        std::vector<std::string> absolute_names;  ///< As its text spells them,
        std::vector<std::string> absolute_paths;  ///< and what each stands for.
        std::string package_folder;  ///< Where an editable install of the project would lead.

        static auto fields(auto& self) {
            return std::tie(self.key, self.version, self.absolute_names, self.absolute_paths,
                            self.package_folder);
        }
    };

    std::filesystem::path folder;
    std::shared_ptr<const SnapshotTree> tree;
    Description description;
    bool is_from_earlier_leg = false;

    /// Has the rank start in the copy, and use it for the code that it names by absolute paths.
    void redirect(RankPlan& plan) const;
};

/// By `snapshot_key`.
using Snapshots = std::map<std::string, FrozenCode>;

/// A job keeps its snapshot from leg to leg while it has the same name and names the same code.
[[nodiscard]] std::string snapshot_key(const JobTemplate& job);

/// Throws InputError, with the job's line, if a job has more code than a snapshot may hold.
void check_snapshots(std::span<const SharedTemplate> jobs);

/// Copies the jobs' code into the run's folder, which is absolute. Throws InputError.
[[nodiscard]] Snapshots take_snapshot(const record::RunFolder& run,
                                      std::span<const SharedTemplate> jobs);

/// The latest of each that earlier legs took. Throws InputError.
[[nodiscard]] Snapshots read_snapshots(const record::RunFolder& run);

/// Unlinks every snapshot of the run, and returns the outputs that had to stay in them.
[[nodiscard]] std::vector<std::filesystem::path> unlink_snapshots(const record::RunFolder& run,
                                                                  bool may_copy);

}  // namespace berth::runtime
