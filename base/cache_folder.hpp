#pragma once

#include <filesystem>
#include <optional>

#include "base/environment.hpp"

namespace berth::inline base {

/// Where berth keeps what outlives a run. Nothing for a user with no home.
[[nodiscard]] inline std::optional<std::filesystem::path> cache_folder(
    const Environment& environment) {
    const std::filesystem::path chosen = lookup(environment, "XDG_CACHE_HOME").value_or("");
    if (!chosen.empty()) return chosen / "berth";
    const std::filesystem::path home = lookup(environment, "HOME").value_or("");
    if (!home.empty()) return home / ".cache/berth";
    return std::nullopt;
}

}  // namespace berth::inline base
