#pragma once

#include <limits>

namespace berth {

using Seconds = double;

/// Seconds since the epoch in a live run, or since the start of a rehearsed one.
using Time = double;

inline constexpr Time never = std::numeric_limits<Time>::infinity();

}  // namespace berth
