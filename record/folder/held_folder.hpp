#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"

namespace berth::record {

/// A folder held by its descriptor, so that nothing is done to another that has taken its name. If
/// it could not be opened, whatever is asked of it fails.
class HeldFolder {
public:
    HeldFolder() = default;
    explicit HeldFolder(std::filesystem::path path);

    explicit operator bool() const { return static_cast<bool>(descriptor_); }
    [[nodiscard]] int number() const { return descriptor_.number(); }
    [[nodiscard]] bool is_own() const;

    /// Whether its path still leads to it.
    [[nodiscard]] bool is_in_place() const;

    /// A subfolder that is no link and has the same owner; any other fails with `errno` set.
    [[nodiscard]] HeldFolder inner(const std::filesystem::path& name) const;

    [[nodiscard]] std::vector<std::string> names() const;

    /// Opens a file for reading, following no link and not waiting at a FIFO.
    [[nodiscard]] Descriptor open(const std::filesystem::path& name) const;

    /// Writes a file with just that mode, by a rename, so that nobody reads half of it. False, with
    /// `errno` set, on failure, as is `remove`.
    [[nodiscard]] bool put(const std::filesystem::path& name, std::string_view bytes,
                           mode_t mode) const;

    /// Removes a file, or an empty folder.
    // NOLINTNEXTLINE(modernize-use-nodiscard): most callers only tidy up.
    bool remove(const std::filesystem::path& name) const;

private:
    std::filesystem::path path_;
    Descriptor descriptor_;
};

}  // namespace berth::record
