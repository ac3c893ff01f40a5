#include "record/folder/folder_access.hpp"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "record/folder/held_folder.hpp"

namespace berth::record {
namespace {

using Path = std::filesystem::path;

/// Deep enough for a file in the folder of a sweep's member.
constexpr int deepest_level_of_jobs = 2;

std::optional<struct stat> status_by(int (*look)(const char*, struct stat*), const Path& path) {
    struct stat status{};
    return look(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

/// root can write anywhere anyway.
bool is_strangers(const struct stat& status) {
    return status.st_uid != geteuid() && status.st_uid != 0;
}

constexpr const char* access_list = "system.posix_acl_access";
constexpr const char* default_access_list = "system.posix_acl_default";

/// Whether the group's bits of a new file there would stand for that group, and for nobody else.
bool gives_files_to(const Path& folder, gid_t group) {
    std::error_code unreadable;
    Path place = absolute(folder, unreadable);
    while (place.has_relative_path() && !is_directory(place, unreadable)) {
        place = place.parent_path();
    }
    const auto status = status_by(stat, place);
    return status && group == ((status->st_mode & S_ISGID) != 0 ? status->st_gid : getegid()) &&
           getxattr(place.c_str(), default_access_list, nullptr, 0) < 0;
}

/// The record's files, with their drafts and copies.
bool is_of_the_record(std::string_view name) {
    if (name.starts_with('.')) name.remove_prefix(1);
    const RunFolder bare;
    return name.starts_with(bare.record().native()) || name.starts_with(bare.journal().native()) ||
           name == bare.segments().native();
}

/// --out may name a folder that also holds the user's own files, which are left as they are.
bool is_written_by_berth(const std::string& name) {
    const RunFolder bare;
    return is_of_the_record(name) ||
           std::ranges::count(std::array{bare.logs(), bare.jobs(), bare.best_job(), bare.address(),
                                         bare.latency_table(), bare.price_table(),
                                         bare.batch_table(), bare.layout_table(), bare.results()},
                              Path(name)) > 0;
}

[[noreturn]] void refuse_to_stay_open(const Path& path) {
    throw InputError(
        fmt::format("{}: cannot be closed to other users: {}; give --out another folder",
                    path.string(), errno_text()));
}

void take_away(const Path& path, mode_t permissions) {
    const auto status = status_by(stat, path);
    if (!status || (status->st_mode & permissions) == 0) return;
    if (chmod(path.c_str(), status->st_mode & ALLPERMS & ~permissions) != 0 && errno != ENOENT) {
        refuse_to_stay_open(path);
    }
}

/// In a folder with a default access list, as many projects' have, that takes the umask's place.
void take_away_by_default(const Path& folder, mode_t permissions) {
    constexpr std::size_t most_entries = 1024;
    struct {
        posix_acl_xattr_header header;
        std::array<posix_acl_xattr_entry, most_entries> entries;
    } list{};
    const ssize_t size = getxattr(folder.c_str(), default_access_list, &list, sizeof list);
    if (size <= 0) return;
    for (posix_acl_xattr_entry& entry : list.entries) {
        if (entry.e_tag == ACL_USER_OBJ) continue;
        const mode_t lost = entry.e_tag == ACL_OTHER ? permissions & S_IRWXO : permissions >> 3U;
        entry.e_perm = static_cast<std::uint16_t>(entry.e_perm & ~lost);
    }
    if (setxattr(folder.c_str(), default_access_list, &list, static_cast<std::size_t>(size), 0) !=
        0) {
        refuse_to_stay_open(folder);
    }
}

[[noreturn]] void refuse_planted(const Path& path, std::string_view what) {
    throw InputError(
        fmt::format("{}: {}, so the run cannot trust it; remove it, or give --out a new folder",
                    on_one_line(path.string()), what));
}

void require_own_entry(const Path& path, const struct stat& status) {
    if (is_strangers(status)) {
        refuse_planted(path, fmt::format("belongs to another user (uid {})", status.st_uid));
    }
}

void require_own_name(const RunFolder& folder, const std::string& name, bool was_open) {
    const Path path = folder.root / name;
    const auto own = status_by(lstat, path);
    if (!own) return;
    require_own_entry(path, *own);
    if (was_open && S_ISLNK(own->st_mode) && path != folder.best_folder()) {
        refuse_planted(path, "is a link, in a folder that other users can write");
    }
    const auto target = status_by(stat, path);
    if (!target || (!is_written_by_berth(name) && path != folder.submitted())) return;
    require_own_entry(path, *target);
}

void walk(const Path& top, const auto& is_over, const auto& visit) {
    std::error_code gone;
    for (std::filesystem::recursive_directory_iterator
             entry(top, std::filesystem::directory_options::skip_permission_denied, gone),
         end;
         entry != end; entry.increment(gone)) {
        const Path& path = entry->path();
        const bool is_passed_over = is_over(path.native().substr(top.native().size() + 1));
        if (is_passed_over || entry.depth() == deepest_level_of_jobs) {
            entry.disable_recursion_pending();
        }
        if (const auto status = is_passed_over ? std::nullopt : status_by(lstat, path)) {
            require_own_entry(path, *status);
            visit(path, *status);
        }
    }
}

}  // namespace

mode_t withheld_by(const Path& source, const Path& folder) {
    const auto status = status_by(stat, source);
    if (!status || (status->st_mode & S_IRGRP) == 0) return access_by_others;
    if ((status->st_mode & S_IROTH) != 0) return writing_by_others;
    // With an access list, the group's bits are those of whomever it names.
    const bool is_for_the_same_group = gives_files_to(folder, status->st_gid) &&
                                       getxattr(source.c_str(), access_list, nullptr, 0) < 0;
    return is_for_the_same_group ? writing_by_others | S_IRWXO : access_by_others;
}

mode_t withheld_so_far(const RunFolder& folder) {
    auto status = status_by(stat, folder.journal());
    if (!status) status = status_by(stat, folder.record());
    if (!status || (status->st_mode & S_IROTH) != 0) return writing_by_others;
    return (status->st_mode & S_IRGRP) != 0 ? writing_by_others | S_IRWXO : access_by_others;
}

void withhold_from_new_files(mode_t permissions) {
    // The umask is read by setting it, and another thread may make a file meanwhile.
    umask(umask(access_by_others) | permissions);
}

void withhold(const RunFolder& folder, mode_t permissions) {
    withhold_from_new_files(permissions);
    const HeldFolder root(folder.root);
    if (!root) return;
    take_away(folder.root, writing_by_others);
    take_away(folder.submitted(), access_by_others);
    take_away_by_default(folder.root, permissions);
    if (permissions != writing_by_others) withhold_jobs_output(folder, permissions);
    // A draft sorts first, and so cannot be renamed over a file that has been dealt with.
    std::vector<std::string> names = root.names();
    std::ranges::sort(names);
    for (const std::string& name : names) {
        if (is_written_by_berth(name)) take_away(folder.root / name, permissions);
    }
    for (const std::string& name : root.inner(RunFolder{}.segments()).names()) {
        take_away(folder.segments() / name, permissions);
    }
}

void withhold_jobs_output(const RunFolder& folder, mode_t permissions) {
    for (const Path& path : {folder.logs(), folder.jobs()}) {
        mkdir(path.c_str(), ACCESSPERMS & ~permissions);
        take_away(path, permissions);
    }
}

void require_own(const RunFolder& folder) {
    const std::string name = folder.root.string();
    // With a slash at its end, a link would be followed.
    const auto link = status_by(lstat, name.substr(0, name.find_last_not_of('/') + 1));
    if (link && S_ISLNK(link->st_mode)) require_own_entry(folder.root, *link);
    const auto root = status_by(stat, folder.root);
    if (!root || !S_ISDIR(root->st_mode)) return;
    if (root->st_uid != geteuid()) {
        throw InputError(fmt::format(
            "{}: belongs to another user (uid {}), who could change what the run does; give --out "
            "a folder of your own, such as a copy of this one or a new one inside it",
            name, root->st_uid));
    }
    const bool is_open = (root->st_mode & writing_by_others) != 0;
    if (is_open && (root->st_mode & S_ISVTX) != 0) {
        throw InputError(fmt::format(
            "{}: is a folder for many users to write in; give --out a new folder inside it", name));
    }
    for (const std::string& entry : HeldFolder(folder.root).names()) {
        require_own_name(folder, entry, is_open);
    }
}

void require_trusted(const RunFolder& folder) {
    require_own(folder);
    for (const Path& path :
         {folder.journal(), folder.record(), folder.segments(), folder.submitted()}) {
        const auto status = status_by(stat, path);
        if (!status || (status->st_mode & writing_by_others) == 0) continue;
        throw InputError(fmt::format(
            "{}: other users can write it, and a resumed run does what it says; if you trust "
            "them not to have, run chmod -R go-w {} and try again",
            path.string(), shell_quote(folder.root.string())));
    }
}

void secure_job_folders(const RunFolder& folder,
                        const std::function<bool(const std::string&)>& is_over) {
    walk(folder.logs(), is_over, [](const Path& path, const struct stat& status) {
        if (S_ISLNK(status.st_mode)) refuse_planted(path, "is a link, and berth makes none there");
        if ((status.st_mode & writing_by_others) != 0) take_away(path, writing_by_others);
    });
    walk(folder.jobs(), is_over, [](const Path& /*path*/, const struct stat& /*status*/) {});
}

bool is_own_file(int descriptor, mode_t withheld) {
    struct stat status{};
    return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_uid == geteuid() && (status.st_mode & withheld) == 0;
}

}  // namespace berth::record
