#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "policies/core/time.hpp"

namespace berth::runtime {

struct SourceFile {
    std::uint64_t bytes = 0;
    std::uint64_t hash = 0;
    Time changed_at = 0;

    /// The folders and files that it imports or names, each without its path.
    std::vector<std::string> mentions;
};

/// A larger file is not read, and its size and date stand for its content.
inline constexpr std::uint64_t most_code_bytes = 256'000'000;

/// Reads a file again only when it has changed.
class SourceFiles {
public:
    /// Null if it is no plain file that can be read. The result holds until the file is next asked
    /// for.
    [[nodiscard]] const SourceFile* at(const std::filesystem::path& path);

private:
    struct Known {
        std::array<std::int64_t, 4> stamp{};
        bool is_settled = false;  ///< A further edit would change its stamp.
        SourceFile file;
    };

    std::map<std::string, Known> known_;
};

/// The names in a program's text by which it may reach more code.
[[nodiscard]] std::vector<std::string> mentions_in(std::string_view text);

}  // namespace berth::runtime
