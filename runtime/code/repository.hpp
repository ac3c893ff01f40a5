#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace berth::runtime {

/// What git says of a work tree. Git is only asked, and takes none of its locks.
struct Repository {
    std::filesystem::path git_folder;
    std::string commit;  ///< Empty if there is none yet, or git would not say.

    /// Its sources and settings, as absolute paths.
    std::set<std::filesystem::path> tracked;
    std::set<std::filesystem::path> changed;

    /// The top of the work tree that holds the folder.
    [[nodiscard]] static std::optional<std::filesystem::path> top_above(
        std::filesystem::path folder);

    [[nodiscard]] static Repository read(const std::filesystem::path& top);

    /// Changes with each commit, checkout or `git add`, and costs no process.
    [[nodiscard]] std::string stamp() const;
};

}  // namespace berth::runtime
