// What the record's columns have in common.
#pragma once

#include <string_view>

#include "base/unknown.hpp"

namespace berth::record::unit {

inline constexpr std::string_view time = "s since 1970-01-01T00:00:00Z";
inline constexpr std::string_view seconds = "s";
inline constexpr std::string_view ratio = "1";
inline constexpr std::string_view threads = "hardware threads";

}  // namespace berth::record::unit
