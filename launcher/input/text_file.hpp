#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace berth {

inline constexpr std::size_t largest_text_file = std::size_t{64} << 20U;

/// A user's file as UTF-8 with "\n" line ends, whether it was saved as UTF-8, as UTF-16 with a
/// byte-order mark or as Windows-1252. Throws InputError; `kind` is as in "a job file".
[[nodiscard]] std::string read_text_file(const std::filesystem::path& path, std::string_view kind,
                                         std::size_t largest = largest_text_file);

/// A place in a user's file.
struct Where {
    std::string file;
    std::size_t line = 0;

    /// Throws InputError with "file:line: " before the message.
    [[noreturn]] void reject(std::string_view message) const;
};

}  // namespace berth
