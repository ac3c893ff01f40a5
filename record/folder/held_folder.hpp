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

    /// Not by a link, and only if it has the same owner; otherwise it fails with `errno` set.
    [[nodiscard]] HeldFolder inner(const std::filesystem::path& name) const;

    [[nodiscard]] std::vector<std::string> names() const;

    /// For reading. It follows no link, and does not wait at a FIFO.
    [[nodiscard]] Descriptor open(const std::filesystem::path& name) const;

    /// With just that mode, and by way of a rename, so that nobody reads half of it. False, with
    /// `errno` set, on failure, as is `remove`.
    [[nodiscard]] bool put(const std::filesystem::path& name, std::string_view bytes,
                           mode_t mode) const;

    /// A file, or an empty folder.
    // NOLINTNEXTLINE(modernize-use-nodiscard): most callers only tidy up.
    bool remove(const std::filesystem::path& name) const;

private:
    std::filesystem::path path_;
    Descriptor descriptor_;
};

}  // namespace berth::record
