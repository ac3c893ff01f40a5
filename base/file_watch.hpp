#pragma once

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <filesystem>

#include "base/descriptor.hpp"

namespace berth::inline base {

/// Ends a `wait_for` when this host changes a file or a folder. It only hastens polling, since it
/// sees nothing of other hosts, and nothing at all once the user's inotify instances are used up.
class FileWatch {
public:
    /// `changes` are inotify's, such as IN_MOVED_TO.
    void add(const std::filesystem::path& path, std::uint32_t changes) const {
        inotify_add_watch(changes_.number(), path.c_str(), changes);
    }

    [[nodiscard]] pollfd to_poll() const { return {changes_.number(), POLLIN, 0}; }

    /// Whether anything has changed since the last call.
    bool clear() const {  // NOLINT(modernize-use-nodiscard): a caller may look in any case
        std::array<char, 4096> events;  // NOLINT(cppcoreguidelines-pro-type-member-init): not read
        bool has_changed = false;
        while (read(changes_.number(), events.data(), events.size()) > 0) has_changed = true;
        return has_changed;
    }

private:
    Descriptor changes_{inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
};

}  // namespace berth::inline base
