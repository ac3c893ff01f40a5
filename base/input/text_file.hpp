#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace berth::inline base {

inline constexpr std::size_t largest_text_file = std::size_t{64} << 20U;

/// A user's file as UTF-8 with "\n" line ends, whether it was saved as UTF-8, as UTF-16 with a
/// byte-order mark or as Windows-1252. The file must be a regular one, since a pipe or a device
/// could keep a live run waiting. Throws InputError; `kind` is as in "a job file".
[[nodiscard]] std::string read_text_file(const std::filesystem::path& path, std::string_view kind,
                                         std::size_t largest = largest_text_file);

/// Like `read_text_file`, for a path from the command line, which may be /dev/stdin or <(...).
[[nodiscard]] std::string read_file_or_pipe(const std::filesystem::path& path,
                                            std::string_view kind,
                                            std::size_t largest = largest_text_file);

/// Text in a run's record cannot be mended, so it is not refused for being unclear.
enum class Provenance : std::uint8_t {
    given,
    recorded,
    legacy,  ///< Recorded by a berth that passed over some units and zones, and still read so.
};

/// `message` without its middle, if it quotes too much.
[[nodiscard]] std::string abridged(std::string_view message);

/// A place in a user's file.
struct Where {
    std::string file;
    std::size_t line = 0;

    /// `message` with "file:line: " before it.
    [[nodiscard]] std::string before(std::string_view message) const;

    /// Throws InputError with this place before `message`.
    [[noreturn]] void reject(std::string_view message) const;
};

}  // namespace berth::inline base
