#pragma once

#include <cstdint>
#include <limits>

namespace berth::inline base {

inline constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
inline constexpr std::int32_t no_number = -1;

}  // namespace berth::inline base
