// Finds the files in which a script keeps its metrics. Every search is bounded, since a job's
// folder may hold a data set.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "record/rows/sample_rows.hpp"

namespace berth::runtime {

struct MetricFile {
    std::filesystem::path path;
    record::MetricSource source{};

    /// What tells this file's metrics from another's. Numbers do not, so that "version_1" goes on
    /// from "version_0".
    std::string label;
};

/// Those in a job's folder that are named like files of metrics.
[[nodiscard]] std::vector<MetricFile> metric_files_in(const std::filesystem::path& folder);

/// Every file that matches, and those that are named like files of metrics in a folder that does.
[[nodiscard]] std::vector<MetricFile> metric_files_matching(const std::string& glob);

/// The event files in the places where Lightning and PyTorch put them by default. Other jobs write
/// there too, but each file's name has the host, the time and the process that made it.
[[nodiscard]] std::vector<MetricFile> event_files_under(const std::filesystem::path& cwd,
                                                        Time since,
                                                        const std::function<bool(int)>& is_own);

}  // namespace berth::runtime
