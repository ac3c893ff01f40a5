// What the record's columns have in common.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

namespace berth {

inline constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
inline constexpr std::int32_t no_number = -1;

namespace unit {
inline constexpr std::string_view time = "s since 1970-01-01T00:00:00Z";
inline constexpr std::string_view seconds = "s";
inline constexpr std::string_view ratio = "1";
inline constexpr std::string_view threads = "hardware threads";
}  // namespace unit

}  // namespace berth
