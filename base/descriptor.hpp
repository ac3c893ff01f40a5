#pragma once

#include <poll.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "policies/core/time.hpp"

namespace berth::inline base {

/// Owns a file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    Descriptor(const Descriptor&) = delete;
    ~Descriptor();

    /// `try_open` gives an empty descriptor, with `errno` set, on failure. New files get the
    /// permissions that the umask allows.
    [[nodiscard]] static Descriptor try_open(const std::filesystem::path& path, int flags);
    [[nodiscard]] static Descriptor open(const std::filesystem::path& path, int flags);

    [[nodiscard]] int number() const { return number_; }
    explicit operator bool() const { return number_ >= 0; }

    [[nodiscard]] std::uint64_t size() const;

    /// A read gives fewer than `count` bytes only at the end of the data, or on an error.
    [[nodiscard]] std::string read(std::size_t count) const;
    [[nodiscard]] std::string read_at(std::uint64_t offset, std::size_t count) const;

    /// False, with `errno` set, if not all of `bytes` could be written.
    [[nodiscard]] bool write(std::string_view bytes) const;

    /// `sync` and `close` are false, with `errno` set, if what was written may not have reached the
    /// disk. Only here does NFS report a full disk or a quota.
    [[nodiscard]] bool sync() const;
    [[nodiscard]] bool close();

    /// A path that leads to the open file or folder, whatever becomes of its name.
    [[nodiscard]] std::filesystem::path path() const;

    /// False if `path` surely leads elsewhere or nowhere.
    [[nodiscard]] bool is_at(const std::filesystem::path& path) const;

private:
    int number_ = -1;
};

/// The whole of a file of /proc or /sys; nothing, with `errno` set, if it cannot be opened.
[[nodiscard]] std::optional<std::string> read_system_file(const std::filesystem::path& path);

/// Returns when one of `descriptors` is ready, a signal arrives or the time is up.
void wait_for(std::span<pollfd> descriptors, Seconds timeout);

}  // namespace berth::inline base
