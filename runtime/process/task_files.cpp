#include "runtime/process/task_files.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/token.hpp"
#include "record/folder/folder_access.hpp"
#include "record/folder/run_folder.hpp"

namespace berth::runtime {
namespace {

constexpr std::array log_endings{record::log_ending::output, record::log_ending::errors,
                                 record::log_ending::report};

/// Somebody may have opened a longer task's log, as `tail -f` does, and would then read the next
/// task's output from it.
constexpr Seconds longest_task_to_park = 0.1;

/// NFS refuses this call, which is as well: another client would go on finding the folder under
/// its old name.
bool rename_unless_taken(const std::string& from, const std::string& to) {
    constexpr unsigned no_replace = 1;  // RENAME_NOREPLACE, which glibc before 2.28 lacks
    return syscall(SYS_renameat2, AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), no_replace) == 0;
}

bool is_same_state(const struct stat& before, const struct stat& now) {
    return before.st_ino == now.st_ino && before.st_mode == now.st_mode &&
           before.st_gid == now.st_gid && before.st_nlink == now.st_nlink &&
           before.st_size == now.st_size && before.st_ctim.tv_sec == now.st_ctim.tv_sec &&
           before.st_ctim.tv_nsec == now.st_ctim.tv_nsec;
}

Descriptor open_log(const std::string& path) {
    Descriptor log(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
                        DEFFILEMODE & ~record::writing_by_others));
    if (!log) throw_errno("cannot open " + path);
    return log;
}

void make_link(const FolderLink& link) {
    make_folder(std::filesystem::path(link.path).parent_path());
    if (symlink(link.target.c_str(), link.path.c_str()) != 0 && errno != EEXIST) {
        throw_errno("cannot make " + link.path);
    }
}

/// Opening a file makes NFS ask the server for its size. The file is closed before it is removed,
/// or NFS would keep it under another name.
void remove_if_empty(const std::string& path) {
    struct stat status{};
    Descriptor file = Descriptor::try_open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
    if (!file || fstat(file.number(), &status) != 0) return;
    file = {};
    if (S_ISREG(status.st_mode) && status.st_size == 0) unlink(path.c_str());
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): as deep as the path
bool make_folder(const std::filesystem::path& path) {
    constexpr mode_t mode = ACCESSPERMS & ~record::writing_by_others;
    if (mkdir(path.c_str(), mode) == 0) return true;
    if (errno == ENOENT && path.has_relative_path()) {
        make_folder(path.parent_path());
        if (mkdir(path.c_str(), mode) == 0) return true;
    }
    if (errno != EEXIST) throw_errno("cannot make " + path.string());
    return false;
}

void TaskFolder::make(const std::string& path) {
    listing_.reset();
    path_ = path;
    is_new_ = make_folder(path);
    listing_.reset(opendir(path.c_str()));
}

bool TaskFolder::is_in_place() const {
    struct stat named{};
    return listing_ && stat(path_.c_str(), &named) == 0 && named.st_dev == state_.st_dev &&
           named.st_ino == state_.st_ino;
}

void TaskFolder::note_state() {
    if (listing_ && fstat(dirfd(listing_.get()), &state_) != 0) listing_.reset();
}

bool TaskFolder::is_untouched(std::size_t entries) const {
    struct stat now{};
    if (!is_new_ || fstat(dirfd(listing_.get()), &now) != 0 || !is_same_state(state_, now)) {
        return false;
    }
    // A file system's times may be too coarse to show a change.
    constexpr std::size_t dots = 2;
    std::size_t found = 0;
    rewinddir(listing_.get());
    while (found <= entries + dots && readdir(listing_.get()) != nullptr) ++found;
    return found == entries + dots;
}

bool TaskFolder::park(const std::string& path) {
    is_parked_ = rename_unless_taken(path_, path);
    if (is_parked_) path_ = path;
    return is_parked_;
}

bool TaskFolder::unpark(const std::string& path) {
    if (!is_parked_ || !rename_unless_taken(path_, path)) return false;
    path_ = path;
    is_parked_ = false;
    return true;
}

void TaskFolder::remove() {
    listing_.reset();
    is_parked_ = false;
    rmdir(path_.c_str());
}

TaskFiles::Streams TaskFiles::make(const Launch& launch) {
    made_at_ = monotonic_seconds();
    const std::size_t slash = launch.log_stem.rfind('/');
    const std::string folder = launch.log_stem.substr(0, slash);
    const std::string name = launch.log_stem.substr(slash);
    const bool may_reuse = !launch.spares_folder.empty();
    const bool has_logs = may_reuse && name == log_name_ && logs_.unpark(folder);
    if (!has_logs) {
        remove_spare_logs();
        logs_.make(folder);
        log_name_ = name;
        open_log(launch.log_stem + record::log_ending::report);
    }
    if (!may_reuse || !job_.unpark(launch.job_dir)) {
        if (job_.is_parked()) job_.remove();
        job_.make(launch.job_dir);
    }
    for (const std::string& other : launch.other_job_dirs) make_folder(other);
    for (const FolderLink& link : launch.links) make_link(link);

    Streams streams{open_log(launch.log_stem + record::log_ending::output),
                    open_log(launch.log_stem + record::log_ending::errors)};
    for (std::size_t i = 0; !has_logs && i < log_endings.size(); ++i) {
        stat((launch.log_stem + log_endings.at(i)).c_str(), &log_states_.at(i));
    }
    logs_.note_state();
    job_.note_state();
    return streams;
}

void TaskFiles::remove_empty(const Launch& launch, bool is_sole_user) {
    if (!logs_.is_in_place()) return;
    const bool owns_folders = is_sole_user && !launch.spares_folder.empty();
    const bool may_park = owns_folders && monotonic_seconds() < made_at_ + longest_task_to_park;
    if (may_park && spare_name_.empty()) spare_name_ = "/.spare-" + new_token();
    const std::string spare = launch.spares_folder + spare_name_;

    if (!may_park || !are_logs_untouched(launch.log_stem) || !logs_.park(spare + ".logs")) {
        for (const char* ending : log_endings) remove_if_empty(launch.log_stem + ending);
        if (owns_folders) logs_.remove();
    }
    if (!owns_folders || !job_.is_in_place()) return;
    if (!may_park || !job_.is_untouched(0) || !job_.park(spare + ".job")) job_.remove();
}

bool TaskFiles::are_logs_untouched(const std::string& stem) const {
    for (std::size_t i = 0; i < log_endings.size(); ++i) {
        struct stat now{};
        if (lstat((stem + log_endings.at(i)).c_str(), &now) != 0 || now.st_size != 0 ||
            !is_same_state(log_states_.at(i), now)) {
            return false;
        }
    }
    return logs_.is_untouched(log_endings.size());
}

void TaskFiles::remove_spares() {
    remove_spare_logs();
    if (job_.is_parked()) job_.remove();
}

void TaskFiles::remove_spare_logs() {
    if (!logs_.is_parked()) return;
    for (const char* ending : log_endings) unlink((logs_.path() + log_name_ + ending).c_str());
    logs_.remove();
}

}  // namespace berth::runtime
