#pragma once

#include <optional>
#include <string_view>

#include "base/input/table.hpp"
#include "base/input/timestamps.hpp"

namespace berth::analysis {

/// The offset in a heading such as "time (UTC+1)". Throws InputError for an offset that no place
/// has.
[[nodiscard]] std::optional<TimeZone> zone_in_heading(std::string_view heading);

[[nodiscard]] inline std::optional<std::size_t> find_zone_column(const Table& table) {
    return table.find_column("timezone time_zone tz");
}

/// The one zone that a table states for the times under `heading`: there, in a column of zones, or
/// in a title such as "All times in UTC". `text` is the table's. Throws InputError.
[[nodiscard]] std::optional<TimeZone> stated_zone(const Table& table, std::string_view text,
                                                  std::string_view heading);

}  // namespace berth::analysis
