#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace berth::inline base {

/// A pattern that matches only `text`.
[[nodiscard]] std::string literal_in_glob(std::string_view text);

/// The paths that match, as in a shell. "**/" stands for up to four levels of folders.
[[nodiscard]] std::vector<std::filesystem::path> paths_matching(const std::string& pattern);

}  // namespace berth::inline base
