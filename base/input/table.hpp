// The one reader of users' tables. It takes what spreadsheets save: commas, semicolons or tabs,
// quoted cells, decimal commas, a title above the header, blank rows and "#" comments.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/input/decimal_marks.hpp"
#include "base/input/text_file.hpp"

namespace berth::inline base {

class Table {
public:
    struct Row {
        std::size_t line = 0;
        std::vector<std::string> cells;  ///< Trimmed, and one for each column.
        bool has_empty_quotes = false;  ///< Whether a cell is "", in a table that is read as typed.

        [[nodiscard]] std::size_t filled_cells() const;
    };

    /// The header is the first row that has one of `key_columns`, and another. Throws InputError.
    Table(std::string file, std::string_view text, std::string_view key_columns,
          Provenance provenance = Provenance::given);

    using CellTest = std::function<bool(std::string_view)>;

    /// Reads a table whose headings could be anything. Its rows start at the first that has a key
    /// cell and follows a header; with no header at all, columns are named by their numbers.
    [[nodiscard]] static Table above_rows_with(std::string file, std::string_view text,
                                               const CellTest& is_key,
                                               Provenance provenance = Provenance::given);
    [[nodiscard]] static bool has_rows_with(std::string_view text, const CellTest& is_key);

    /// Reads cells that are handed on as text, so a quoted one is left just as it is, and whatever
    /// could be either a row or a remark is refused. The header is the first row that has one of
    /// `likely_columns`, or else the first of all, and may have a single column.
    [[nodiscard]] static Table as_typed(std::string file, std::string_view text,
                                        const std::vector<std::string>& likely_columns);

    [[nodiscard]] const Row& header() const { return header_; }
    [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
    [[nodiscard]] Where where(const Row& row) const { return {file_, row.line}; }

    /// Names match whatever their case, and with spaces or hyphens for underscores.
    [[nodiscard]] static std::string plain_name(std::string_view heading);
    /// `name` may list other spellings after the usual one, between spaces.
    [[nodiscard]] std::optional<std::size_t> find_column(std::string_view name) const;
    [[nodiscard]] std::size_t column(std::string_view name) const;

    /// Refuses a heading that looks like a slip for an absent optional column, which would
    /// otherwise be passed over in silence.
    void reject_near_misses(const std::vector<std::string_view>& optional_columns) const;

    /// Refuses a last row that alone starts with one of `labels`, which are between spaces.
    void reject_summary(std::string_view labels) const;

    /// Refuses more than `most` rows; `what` is as in "slots".
    void require_at_most(std::size_t most, std::string_view what) const;

    /// Refuses "1.481" among decimal commas, in a cell that is handed on as text.
    void require_clear_point(const Row& row, std::size_t column) const;

    [[nodiscard]] double number(const Row& row, std::size_t column) const;

    /// A finite number that is not negative.
    [[nodiscard]] double amount(const Row& row, std::size_t column) const;

    [[nodiscard]] std::size_t whole_number(const Row& row, std::size_t column,
                                           std::size_t least) const;

    [[noreturn]] void reject(const Row& row, std::size_t column, std::string_view problem) const;

private:
    Table(std::string file, Provenance provenance, std::string_view text, std::size_t cells);

    void set_header(Row header, char separator);

    /// Adds the rows from `first_line` to the end of the text.
    void read_rows(std::string_view text, std::size_t first_line);
    void add(Row row);
    void require_rows() const;
    void require_clear_mark(const Row& row, std::size_t column) const;
    [[nodiscard]] std::optional<double> find_number(const Row& row, std::size_t column) const;

    std::string file_;
    bool is_recorded_;
    std::size_t most_cells_;
    std::size_t cells_ = 0;
    char separator_ = ',';
    Row header_;
    std::multimap<std::string, std::size_t, std::less<>> columns_;  ///< Indices by plain name.
    std::vector<Row> rows_;
    DecimalMarks marks_;
};

}  // namespace berth::inline base
