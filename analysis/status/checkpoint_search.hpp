#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "record/folder/run_folder.hpp"
#include "record/state/run_state.hpp"

namespace berth::analysis {

/// Looks for a file that a job saved in its last attempt: in its own folder, and, since unchanged
/// scripts know nothing of that, under the job file's folder and the paths that its command names.
class CheckpointSearch {
public:
    CheckpointSearch(record::RunFolder folder, const record::RunRow& leg);

    /// Requires a last attempt.
    [[nodiscard]] bool finds_one_of(const record::JobHistory& job);

private:
    [[nodiscard]] bool has_file_from(const std::filesystem::path& root, Time from, Time to);
    [[nodiscard]] static std::vector<Time> times_under(const std::filesystem::path& root);

    record::RunFolder folder_;
    std::filesystem::path base_;
    std::map<std::filesystem::path, std::vector<Time>> times_;  ///< Files' times, by root.
};

}  // namespace berth::analysis
