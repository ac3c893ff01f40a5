// The journals of formats 1 and 2 do not describe their own tables, so the description is here.
#pragma once

#include <cstdint>

#include "record/storage/schema.hpp"

namespace berth::record {

inline constexpr std::uint32_t last_old_format = 2;

/// Format 2 only added tables at the end, so one schema reads both.
[[nodiscard]] Schema schema_of_old_formats();

}  // namespace berth::record
