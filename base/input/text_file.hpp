#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace berth::inline base {

inline constexpr std::size_t largest_text_file = std::size_t{64} << 20U;

/// A user's file as UTF-8 with "\n" line ends, whether it was saved as UTF-8, as UTF-16 with a
/// byte-order mark or as Windows-1252. It must be a regular file, since a pipe or a device could
/// keep a live run waiting. Throws InputError; `kind` is as in "a job file".
[[nodiscard]] std::string read_text_file(const std::filesystem::path& path, std::string_view kind,
                                         std::size_t largest = largest_text_file);

/// The same for a path from the command line, where /dev/stdin and <(...) are at home.
[[nodiscard]] std::string read_file_or_pipe(const std::filesystem::path& path,
                                            std::string_view kind,
                                            std::size_t largest = largest_text_file);

/// Text in a run's record cannot be mended, so it is not refused for being unclear.
enum class Provenance : std::uint8_t {
    given,
    recorded,
    legacy,  ///< Recorded by a berth that passed over some units and zones, and still read so.
};

/// Without the middle of a message that quotes too much.
[[nodiscard]] std::string abridged(std::string_view message);

/// A place in a user's file.
struct Where {
    std::string file;
    std::size_t line = 0;

    /// With "file:line: " before the message.
    [[nodiscard]] std::string before(std::string_view message) const;

    /// Throws InputError with that.
    [[noreturn]] void reject(std::string_view message) const;
};

}  // namespace berth::inline base
