// Reading the kernel's small files. None of this throws: any of them can be absent or closed.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/devices/answer.hpp"

namespace berth::runtime {

/// The entries of `folder` whose names start with `prefix`, with "node2" before "node10".
[[nodiscard]] std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder,
                                                            std::string_view prefix);

/// The file's text, trimmed; empty if the file cannot be read.
[[nodiscard]] std::string text_in(const std::filesystem::path& file);

/// The whole number that is the file's first word.
[[nodiscard]] Answer number_in(const std::filesystem::path& file);

}  // namespace berth::runtime
