#include "base/input/row_scanner.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace berth::inline base {
namespace {

constexpr std::size_t most_table_lines = 2'000'000;

std::string open_quote(bool runs_to_the_end) {
    return fmt::format("a quote is opened and {}; close it, or remove it",
                       runs_to_the_end ? "never closed" : "takes the row past 1 MiB");
}

std::string too_many_columns() {
    return fmt::format("the row is past the limit of {} columns; remove those that are not used",
                       RowScanner::most_columns);
}

}  // namespace

std::optional<Table::Row> RowScanner::next() {
    while (is_at_comment()) skip_line();
    starts_with_hash_ = rest_.starts_with('#');
    if (rest_.empty() || !fault_.empty()) return std::nullopt;
    row_line_ = line_;
    Table::Row row{.line = line_, .cells = {{}}};
    QuotedCells quoted;
    if (!take_cells(row, quoted)) return std::nullopt;
    skip_line();
    tidy(row, quoted);
    return row;
}

bool RowScanner::take_cells(Table::Row& row, QuotedCells& quoted) {
    const std::size_t unread = rest_.size();
    bool is_quoted = false;
    bool is_blank = true;
    while (is_quoted || (!rest_.empty() && rest_.front() != '\n')) {
        if (rest_.empty() || unread - rest_.size() > longest_row) {
            fault_ = open_quote(rest_.empty());
            return false;
        }
        const char letter = take();
        std::string& cell = row.cells.back();
        if (letter == '"' && is_quoted && rest_.starts_with('"')) {
            cell += take();
            is_blank = false;
        } else if (letter == '"' && (is_quoted || is_blank)) {
            is_quoted = !is_quoted;
            if (is_quoted) cell.clear();
            if (!is_quoted && is_exact_) quoted[row.cells.size() - 1] = cell;
        } else if (letter != separator_ || is_quoted) {
            cell += letter;
            is_blank = is_blank && is_among(letter, blanks);
        } else if (row.cells.size() < most_columns) {
            row.cells.emplace_back();
            is_blank = true;
        } else {
            fault_ = too_many_columns();
            return false;
        }
    }
    return true;
}

void RowScanner::require_no_fault(const std::string& file) const {
    if (!fault_.empty()) Where{file, row_line_}.reject(fault_);
}

bool RowScanner::is_at_comment() const {
    if (!rest_.starts_with('#')) return false;
    if (is_exact_) return rest_.starts_with("# ");
    // A spreadsheet saves these for a formula that failed, so they are cells.
    for (const char* error : {"#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!"}) {
        if (rest_.starts_with(error)) return false;
    }
    return true;
}

void RowScanner::tidy(Table::Row& row, QuotedCells& quoted) const {
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
        std::string& cell = row.cells[i];
        if (quoted.contains(i) && trim(quoted[i]) == trim(cell)) {
            cell = std::move(quoted[i]);
            row.has_empty_quotes = row.has_empty_quotes || cell.empty();
        } else {
            cell = std::string(trim(cell));
        }
        // Spreadsheets, and berth itself, put an apostrophe before text that is no formula.
        if (!is_exact_ && cell.size() > 1 && cell[0] == '\'' && is_among(cell[1], "=+-@")) {
            cell.erase(0, 1);
        }
        cell.shrink_to_fit();
    }
}

char RowScanner::take() {
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    if (letter == '\n') ++line_;
    return letter;
}

void RowScanner::skip_line() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find('\n')));
    if (!rest_.empty()) take();
}

void require_table_within_limits(const std::string& file, std::string_view text) {
    for (std::size_t number = 1; !text.empty(); ++number) {
        const std::string_view line = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(text.size(), line.size() + 1));
        if (number > most_table_lines) {
            Where{file, number}.reject(fmt::format(
                "the table is past the limit of {} lines; split it, or keep the rows that are used",
                most_table_lines));
        }
        if (line.size() > RowScanner::longest_row) {
            Where{file, number}.reject(
                "the row is past the limit of 1 MiB; check that it is the right file");
        }
        const auto is_separator = [](char letter) { return is_among(letter, ",;\t"); };
        if (number == 1 && std::ranges::count_if(line, is_separator) >=
                               static_cast<std::ptrdiff_t>(RowScanner::most_columns)) {
            Where{file, number}.reject(too_many_columns());
        }
    }
}

}  // namespace berth::inline base
