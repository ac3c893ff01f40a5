// Finds a table's separator and header among its first hundred lines. There is one search, and each
// kind of table gives it a rule for what a header looks like.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/input/table.hpp"

namespace berth::inline base {

struct TableLayout {
    Table::Row header;
    char separator = ',';
    std::size_t first_line = 0;  ///< The line at which the rows start.
};

/// The header is the first row that has one of `key_columns` and another column.
[[nodiscard]] std::optional<TableLayout> layout_by_key_column(std::string_view text,
                                                              std::string_view key_columns);

/// The header is the row above the first that has a key, such as a time. If no row with a key has
/// a header above it, the columns are named by their numbers.
[[nodiscard]] std::optional<TableLayout> layout_by_key_cell(std::string_view text,
                                                            const Table::CellTest& is_key);

/// The header is the first row with the most of `likely_columns`, and the separator is the one that
/// cuts it into the most cells.
[[nodiscard]] std::optional<TableLayout> layout_by_likely_columns(
    std::string_view text, const std::vector<std::string>& likely_columns);

}  // namespace berth::inline base
