// Finds a job's code from where it starts and what it names. The search enters only the folders
// that are packages or that the code speaks of, so it never walks a data set, and the copies of
// itself that a job saves among its outputs are not taken for code.
#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "runtime/code/code_query.hpp"
#include "runtime/code/source_files.hpp"

namespace berth::runtime {

/// All paths are absolute and normal.
struct FoundCode {
    std::filesystem::path home;  ///< The folder of its first script, or else where it starts.
    std::set<std::filesystem::path> start_folders;
    std::set<std::filesystem::path> files;

    /// The words of the job's text that are absolute paths of its code, with those paths.
    std::map<std::string, std::filesystem::path> absolute_names;
};

[[nodiscard]] FoundCode find_code(const CodeQuery& query, SourceFiles& sources);

/// Normal, and with no slash at its end.
[[nodiscard]] std::filesystem::path normal_path(const std::filesystem::path& path);

}  // namespace berth::runtime
