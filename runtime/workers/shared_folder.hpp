#pragma once

#include <filesystem>
#include <string_view>

namespace berth::runtime {

/// Whether this node sees that text in the file, which another node has just written. It may wait
/// a few seconds for a client's cache to catch up.
[[nodiscard]] bool finds_nonce(const std::filesystem::path& file, std::string_view nonce);

}  // namespace berth::runtime
