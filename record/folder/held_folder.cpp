#include "record/folder/held_folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace berth::record {
namespace {

struct stat status_of_descriptor(const Descriptor& file) {
    struct stat status{};
    fstat(file.number(), &status);
    return status;
}

}  // namespace

HeldFolder::HeldFolder(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(Descriptor::try_open(path_, O_PATH | O_DIRECTORY)) {}

bool HeldFolder::is_own() const {
    return descriptor_ && status_of_descriptor(descriptor_).st_uid == geteuid();
}

bool HeldFolder::is_in_place() const {
    const struct stat held = status_of_descriptor(descriptor_);
    struct stat named{};
    return stat(path_.c_str(), &named) == 0 && named.st_dev == held.st_dev &&
           named.st_ino == held.st_ino;
}

HeldFolder HeldFolder::inner(const std::filesystem::path& name) const {
    HeldFolder folder;
    folder.path_ = path_ / name;
    folder.descriptor_ =
        Descriptor(openat(number(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (folder && status_of_descriptor(folder.descriptor_).st_uid !=
                      status_of_descriptor(descriptor_).st_uid) {
        folder.descriptor_ = {};
        errno = EPERM;
    }
    return folder;
}

std::vector<std::string> HeldFolder::names() const {
    std::vector<std::string> names;
    DIR* const listing = fdopendir(openat(number(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (listing == nullptr) return names;
    while (const dirent* entry = readdir(listing)) {
        const std::string_view name = static_cast<const char*>(entry->d_name);
        if (name != "." && name != "..") names.emplace_back(name);
    }
    closedir(listing);
    return names;
}

Descriptor HeldFolder::open(const std::filesystem::path& name) const {
    return Descriptor(
        openat(number(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

bool HeldFolder::put(const std::filesystem::path& name, std::string_view bytes, mode_t mode) const {
    const std::string draft = name.string() + ".part";
    remove(draft);
    const Descriptor file(openat(number(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                 S_IRUSR | S_IWUSR));
    if (!file) return false;
    if (fchmod(file.number(), mode) == 0 && file.write(bytes) && fsync(file.number()) == 0 &&
        renameat(number(), draft.c_str(), number(), name.c_str()) == 0) {
        return true;
    }
    const int cause = errno;
    remove(draft);
    errno = cause;
    return false;
}

bool HeldFolder::remove(const std::filesystem::path& name) const {
    return unlinkat(number(), name.c_str(), 0) == 0 ||
           (errno == EISDIR && unlinkat(number(), name.c_str(), AT_REMOVEDIR) == 0);
}

}  // namespace berth::record
