// A snapshot holds copies of some files, each under its whole original path. While jobs run in it,
// links lead from its folders to everything else in the original ones, and from those to whatever
// the jobs have made here. In the end, that is moved to where it would have been without a
// snapshot.
#pragma once

#include <filesystem>
#include <string>
#include <tuple>
#include <vector>

namespace berth::runtime {

class SnapshotTree {
public:
    /// Both hold original paths, and are sorted as text.
    struct Contents {
        std::vector<std::string> folders;
        std::vector<std::string> files;

        static auto fields(auto& self) { return std::tie(self.folders, self.files); }
    };

    /// Reads the snapshot in that folder. Throws if there is none, or it is another user's.
    explicit SnapshotTree(std::filesystem::path folder);

    /// Copies the files into the folder. Throws std::system_error.
    static void make(const std::filesystem::path& folder, const Contents& contents);

    [[nodiscard]] std::filesystem::path copy_of(const std::filesystem::path& original) const;
    [[nodiscard]] bool has_folder(const std::filesystem::path& original) const;

    /// Brings the links up to date, both ways. Any number of processes may do so at once.
    void link() const;

    /// For when no job runs in it: moves the jobs' outputs out, and removes the links. Returns the
    /// outputs that had to stay. `may_copy` allows a move to another file system.
    [[nodiscard]] std::vector<std::filesystem::path> unlink(bool may_copy) const;

private:
    /// What jobs have made in the copy of that folder, by its original path.
    [[nodiscard]] std::vector<std::filesystem::path> outputs_in(
        const std::filesystem::path& folder) const;

    std::filesystem::path folder_;
    Contents contents_;
};

/// The whole of a file of a snapshot's own. Throws unless it is this user's, and only theirs to
/// write.
[[nodiscard]] std::string read_snapshot_file(const std::filesystem::path& path);
void write_snapshot_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace berth::runtime
