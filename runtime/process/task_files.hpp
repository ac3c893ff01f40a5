// A task's logs and folders: made before it starts, and taken away afterwards if they are empty.
//
// Making and removing five inodes can cost more than a short job does, and a file system may wait
// for its disk to free a folder's block. So a supervisor parks the untouched folders of a very
// short task under a hidden name, and renames them for its next task.
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>
#include <memory>
#include <string>

#include "base/descriptor.hpp"
#include "runtime/process/launch.hpp"

namespace berth::runtime {

/// Makes a folder and those above it, such that no other user can write there whatever the umask.
/// Returns false if the folder was there already. Throws if it cannot be made.
bool make_folder(const std::filesystem::path& path);

/// The log folder or the job folder of one task after another.
class TaskFolder {
public:
    /// Makes the folder unless it is there. Requires that no folder is parked.
    void make(const std::string& path);

    /// False if the run's folder has been moved, so that the path may be another run's.
    [[nodiscard]] bool is_in_place() const;

    /// Call just before the task starts.
    void note_state();

    /// Whether `make` made the folder, and the folder has that many entries and is as it was at
    /// `note_state`. Requires `is_in_place`.
    [[nodiscard]] bool is_untouched(std::size_t entries) const;

    /// Each renames the folder to `path`, or returns false and leaves it where it is.
    bool park(const std::string& path);
    bool unpark(const std::string& path);
    [[nodiscard]] bool is_parked() const { return is_parked_; }

    /// Removes the folder if it is empty.
    void remove();

    [[nodiscard]] const std::string& path() const { return path_; }

private:
    struct Close {
        void operator()(DIR* listing) const { closedir(listing); }
    };

    std::string path_;
    std::unique_ptr<DIR, Close> listing_;
    struct stat state_{};
    bool is_new_ = false;
    bool is_parked_ = false;
};

class TaskFiles {
public:
    struct Streams {
        Descriptor output;
        Descriptor errors;
        Descriptor input;  ///< Empty for /dev/null.
    };

    TaskFiles() = default;
    TaskFiles(const TaskFiles&) = delete;
    TaskFiles& operator=(const TaskFiles&) = delete;
    ~TaskFiles() { remove_spares(); }

    /// Throws if a folder or a log cannot be made.
    [[nodiscard]] Streams make(const Launch& launch);

    /// Call when none of the task's processes is left. The folders stay unless `is_sole_user`,
    /// which says that the job cannot have been started again elsewhere.
    void remove_empty(const Launch& launch, bool is_sole_user);

    [[nodiscard]] bool has_spares() const { return logs_.is_parked() || job_.is_parked(); }
    void remove_spares();

private:
    [[nodiscard]] bool are_logs_untouched(const std::string& stem) const;
    void remove_spare_logs();

    TaskFolder logs_;
    TaskFolder job_;
    std::string log_name_;  ///< The last part of the stem of the files in `logs_`.
    std::array<struct stat, 3> log_states_{};
    std::string spare_name_;
    Seconds made_at_ = 0;
};

}  // namespace berth::runtime
