// Cuts a table's text into rows, with RFC 4180's quotes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/input/table.hpp"

namespace berth::inline base {

class RowScanner {
public:
    /// A row may be as wide as a spreadsheet.
    static constexpr std::size_t most_columns = 16'384;
    static constexpr std::size_t longest_row = std::size_t{1} << 20U;

    /// With `is_exact`, a comment needs a space after its "#", and quoted cells are not tidied.
    RowScanner(std::string_view text, char separator, bool is_exact = false)
        : rest_(text), separator_(separator), is_exact_(is_exact) {}

    /// The next row; nothing at the end of the text, or at a row that is left open or is too large.
    std::optional<Table::Row> next();

    /// Whether the last row that was read starts with "#".
    [[nodiscard]] bool starts_with_hash() const { return starts_with_hash_; }

    /// Throws InputError if the scan stopped before the end of the text.
    void require_no_fault(const std::string& file) const;

private:
    using QuotedCells = std::map<std::size_t, std::string>;

    [[nodiscard]] bool is_at_comment() const;
    bool take_cells(Table::Row& row, QuotedCells& quoted);
    void tidy(Table::Row& row, QuotedCells& quoted) const;
    char take();
    void skip_line();

    std::string_view rest_;
    char separator_;
    bool is_exact_;
    bool starts_with_hash_ = false;
    std::size_t line_ = 1;
    std::size_t row_line_ = 1;
    std::string fault_;
};

/// Refuses text of too many lines, or too long ones, before any cell is made.
void require_table_within_limits(const std::string& file, std::string_view text);

}  // namespace berth::inline base
