// toml++ recurses once for each part of a key, and searches lists for the tables that headers and
// dotted keys make. So a file is measured before it is parsed.
#pragma once

#include <string>
#include <string_view>

namespace berth::launcher {

inline constexpr std::size_t most_toml_values = 1'000'000;

/// Throws InputError for TOML that is too deep or too large. Any other fault is left to the parser.
void require_toml_within_limits(const std::string& file, std::string_view text);

}  // namespace berth::launcher
