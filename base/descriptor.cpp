#include "base/descriptor.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"

namespace berth::inline base {
namespace {

/// Repeats a read or write until all of `count` is done; returns how much was.
template <typename Transfer>
std::size_t transfer_all(std::size_t count, Transfer transfer) {
    std::size_t done = 0;
    while (done < count) {
        const ssize_t moved = transfer(done);
        if (moved < 0 && errno == EINTR) continue;
        if (moved <= 0) break;
        done += static_cast<std::size_t>(moved);
    }
    return done;
}

}  // namespace

Descriptor::~Descriptor() {
    if (number_ >= 0) ::close(number_);
}

Descriptor Descriptor::try_open(const std::filesystem::path& path, int flags) {
    return Descriptor(::open(path.c_str(), flags | O_CLOEXEC, 0666));
}

Descriptor Descriptor::open(const std::filesystem::path& path, int flags) {
    Descriptor file = try_open(path, flags);
    if (!file) throw_errno("cannot open " + path.string());
    return file;
}

std::uint64_t Descriptor::size() const {
    struct stat status{};
    return fstat(number_, &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0;
}

std::string Descriptor::read(std::size_t count) const {
    std::string bytes(count, '\0');
    bytes.resize(transfer_all(
        count, [&](std::size_t done) { return ::read(number_, &bytes[done], count - done); }));
    return bytes;
}

std::string Descriptor::read_at(std::uint64_t offset, std::size_t count) const {
    std::string bytes(count, '\0');
    bytes.resize(transfer_all(count, [&](std::size_t done) {
        return pread(number_, &bytes[done], count - done, static_cast<off_t>(offset + done));
    }));
    return bytes;
}

bool Descriptor::write(std::string_view bytes) const {
    return bytes.size() == transfer_all(bytes.size(), [&](std::size_t done) {
               return ::write(number_, &bytes[done], bytes.size() - done);
           });
}

bool Descriptor::sync() const {
    // Some file systems have no such call, and nothing to lose by it.
    return fdatasync(number_) == 0 || errno == EINVAL || errno == ENOSYS || errno == ENOTSUP;
}

bool Descriptor::close() {
    return ::close(std::exchange(number_, -1)) == 0 || errno == EINTR;
}

std::filesystem::path Descriptor::path() const {
    return "/proc/self/fd/" + std::to_string(number_);
}

bool Descriptor::is_at(const std::filesystem::path& path) const {
    struct stat open{};
    struct stat named{};
    if (fstat(number_, &open) != 0 || stat(path.c_str(), &named) != 0) {
        return errno != ENOENT && errno != ENOTDIR && errno != ESTALE;
    }
    return open.st_dev == named.st_dev && open.st_ino == named.st_ino;
}

std::optional<std::string> read_system_file(const std::filesystem::path& path) {
    const Descriptor file = Descriptor::try_open(path, O_RDONLY);
    if (!file) return std::nullopt;
    constexpr std::size_t page = 4096;
    std::string text;
    for (std::size_t asked = 0; text.size() == asked; asked += page) text += file.read(page);
    return text;
}

void wait_for(std::span<pollfd> descriptors, Seconds timeout) {
    double whole = 0;
    const double fraction = std::modf(std::clamp(timeout, 0.0, 3600.0), &whole);
    const timespec limit{static_cast<time_t>(whole), static_cast<long>(fraction * 1e9)};
    if (ppoll(descriptors.data(), descriptors.size(), &limit, nullptr) < 0 && errno != EINTR) {
        throw_errno("cannot wait for processes");
    }
}

}  // namespace berth::inline base
