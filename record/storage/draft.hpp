#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace berth::record {

/// Called before each file of a record is replaced or removed. It throws to prevent that, as when
/// another berth has taken the folder over.
using BeforeChange = std::function<void()>;

/// A file that is written beside its place and renamed into it. A reader therefore always opens a
/// whole file, and one that has the old file open keeps it.
class Draft {
public:
    explicit Draft(const std::filesystem::path& place);
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    [[nodiscard]] const std::filesystem::path& place() const { return place_; }

    /// Once this returns, the file is in its place even after a crash of the node.
    void publish(const BeforeChange& before_change);

private:
    std::filesystem::path place_;
    std::filesystem::path path_;
    bool is_published_ = false;
};

/// Waits until the names in the folder are on the disk, where the file system can tell.
void sync_folder(const std::filesystem::path& folder);

/// Gives the file a second name, or a copy where the file system has no hard links.
void link_or_copy(const std::filesystem::path& file, const std::filesystem::path& name);

/// For the message of an exception, as HDF5 gives the system's words but not its number.
[[nodiscard]] bool tells_of_no_room(std::string_view message);

}  // namespace berth::record
