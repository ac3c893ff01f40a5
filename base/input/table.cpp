#include "base/input/table.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/input/header_search.hpp"
#include "base/input/row_scanner.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::inline base {
namespace {

/// Enough cells for a million jobs with their columns. A series may be wider: NESO's has 34
/// columns, since 2009.
constexpr std::size_t most_cells = 8'000'000;
constexpr std::size_t most_cells_of_a_series = 12'000'000;

std::string hint_for(std::string_view cell) {
    const bool is_dressed_up = cell.find_first_of("0123456789") != std::string_view::npos &&
                               !number_with_either_mark(cell);
    return is_dressed_up ? "; write it as -1024.25, with no unit and no mark for thousands" : "";
}

}  // namespace

std::size_t Table::Row::filled_cells() const {
    return cells.size() - static_cast<std::size_t>(std::ranges::count(cells, ""));
}

Table::Table(std::string file, Provenance provenance, std::string_view text, std::size_t cells)
    : file_(std::move(file)), is_recorded_(provenance != Provenance::given), most_cells_(cells) {
    if (!is_recorded_) require_table_within_limits(file_, text);
}

Table::Table(std::string file, std::string_view text, std::string_view key_columns,
             Provenance provenance)
    : Table(std::move(file), provenance, text, most_cells) {
    std::optional<TableLayout> layout = layout_by_key_column(text, key_columns);
    if (!layout) {
        Where{file_}.reject(fmt::format(
            "no header with the column \"{}\" was found; start with the columns' names, between "
            "commas",
            split(key_columns).front()));
    }
    set_header(std::move(layout->header), layout->separator);
    read_rows(text, layout->first_line);
    reject_summary("total totals");
}

Table Table::above_rows_with(std::string file, std::string_view text, const CellTest& is_key,
                             Provenance provenance) {
    Table table(std::move(file), provenance, text, most_cells_of_a_series);
    std::optional<TableLayout> layout = layout_by_key_cell(text, is_key);
    if (!layout) {
        Where{table.file_}.reject(
            "no row with a time and a value was found; give those two columns, with times that "
            "start with the year, such as "
            "2024-03-28T14:00Z");
    }
    table.set_header(std::move(layout->header), layout->separator);
    table.read_rows(text, layout->first_line);
    return table;
}

Table Table::as_typed(std::string file, std::string_view text,
                      const std::vector<std::string>& likely_columns) {
    Table table(std::move(file), Provenance::given, text, most_cells);
    TableLayout layout = layout_by_likely_columns(text, likely_columns).value_or(TableLayout{});
    table.set_header(std::move(layout.header), layout.separator);
    const std::vector<std::string>& headings = table.header_.cells;
    std::size_t needed = headings.size();
    while (needed > 0 && headings[needed - 1].empty()) --needed;

    RowScanner scanner(text, layout.separator, true);
    while (auto row = scanner.next()) {
        if (row->line < layout.first_line || row->filled_cells() == 0) continue;
        if (scanner.starts_with_hash()) {
            table.where(*row).reject(
                "the row starts with #; put a space after that for a comment, or quotes around the "
                "cell for a value");
        }
        if (row->cells.size() < needed) {
            table.where(*row).reject(fmt::format(
                "the row has {}, but the header has {}; fill it in, or start a remark with \"# \"",
                counted(row->cells.size(), "cell"), needed));
        }
        table.add(std::move(*row));
    }
    scanner.require_no_fault(table.file_);
    table.require_rows();
    return table;
}

bool Table::has_rows_with(std::string_view text, const CellTest& is_key) {
    return layout_by_key_cell(text, is_key).has_value();
}

void Table::set_header(Row header, char separator) {
    header_ = std::move(header);
    separator_ = separator;
    marks_ = DecimalMarks(separator);
    for (std::size_t i = 0; i < header_.cells.size(); ++i) {
        columns_.emplace(plain_name(header_.cells[i]), i);
    }
}

void Table::read_rows(std::string_view text, std::size_t first_line) {
    RowScanner scanner(text, separator_);
    while (auto row = scanner.next()) {
        if (row->line >= first_line) add(std::move(*row));
    }
    scanner.require_no_fault(file_);
    require_rows();
}

void Table::require_rows() const {
    if (rows_.empty()) where(header_).reject("there are no rows below the header; add some");
}

void Table::require_at_most(std::size_t most, std::string_view what) const {
    if (rows_.size() <= most || is_recorded_) return;
    where(rows_[most])
        .reject(fmt::format("the table is past the limit of {} {}; keep those that are used", most,
                            what));
}

void Table::add(Row row) {
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (row.cells.empty()) return;
    if (row.cells.size() > header_.cells.size()) {
        where(row).reject(
            fmt::format("the row has {} cells, but the header has {}; put quotes around a cell "
                        "that holds a separator",
                        row.cells.size(), header_.cells.size()));
    }
    row.cells.resize(header_.cells.size());
    cells_ += row.cells.size();
    if (!is_recorded_ && cells_ > most_cells_) {
        where(row).reject(fmt::format(
            "the table is past the limit of {} cells; remove rows or columns that are not used",
            most_cells_));
    }
    if (row.cells == header_.cells) return;  // joined files repeat their header
    row.cells.shrink_to_fit();
    for (std::size_t i = 0; i < row.cells.size(); ++i) marks_.learn_from(i, row.cells[i]);
    rows_.push_back(std::move(row));
}

std::string Table::plain_name(std::string_view heading) {
    std::string name = lower_case(heading);
    std::ranges::replace_if(name, [](char letter) { return is_among(letter, " -"); }, '_');
    return name;
}

std::optional<std::size_t> Table::find_column(std::string_view name) const {
    std::optional<std::size_t> found;
    for (const std::string_view spelling : split(name)) {
        const auto column = columns_.find(spelling);
        if (column == columns_.end()) continue;
        if (found || columns_.count(spelling) > 1) {
            where(header_).reject(fmt::format("two columns are named {}; remove one",
                                              in_quotes(split(name).front())));
        }
        found = column->second;
    }
    return found;
}

std::size_t Table::column(std::string_view name) const {
    const auto found = find_column(name);
    if (!found) {
        where(header_).reject(
            fmt::format("the header has no \"{}\" column; add one", split(name).front()));
    }
    return *found;
}

void Table::reject_near_misses(const std::vector<std::string_view>& optional_columns) const {
    for (const std::string_view name : optional_columns) {
        if (find_column(name)) continue;
        for (const std::string& heading : header_.cells) {
            if (!is_one_slip_from(plain_name(heading), name)) continue;
            where(header_).reject(
                fmt::format("column {} is not read; did you mean {}? If not, rename it",
                            in_quotes(heading), in_quotes(name)));
        }
    }
}

void Table::reject_summary(std::string_view labels) const {
    const auto label_of = [](const Row& row) { return lower_case(row.cells.front()); };
    const std::string label = label_of(rows_.back());
    if (is_listed(plain_name(label), labels) && std::ranges::count(rows_, label, label_of) == 1) {
        where(rows_.back()).reject("this row sums up the others; remove it");
    }
}

void Table::require_clear_mark(const Row& row, std::size_t column) const {
    const std::optional<char> mark = marks_.doubtful_mark(column, row.cells[column]);
    if (!mark || is_recorded_) return;
    reject(row, column,
           fmt::format("in which the {} could mark decimals or thousands; write it without one, or "
                       "with a fourth decimal",
                       *mark == ',' ? "comma" : "point"));
}

void Table::require_clear_point(const Row& row, std::size_t column) const {
    if (marks_.has_decimal_commas() && is_among('.', row.cells[column])) {
        require_clear_mark(row, column);
    }
}

std::optional<double> Table::find_number(const Row& row, std::size_t column) const {
    require_clear_mark(row, column);
    const std::optional<double> number = number_with_either_mark(row.cells[column]);
    return number && std::isfinite(*number) ? number : std::nullopt;
}

double Table::number(const Row& row, std::size_t column) const {
    const std::optional<double> number = find_number(row, column);
    if (!number) reject(row, column, "but must be a number" + hint_for(row.cells[column]));
    return *number;
}

double Table::amount(const Row& row, std::size_t column) const {
    const std::optional<double> number = find_number(row, column);
    if (!number || *number < 0) {
        reject(row, column, "but must be a number, 0 or more" + hint_for(row.cells[column]));
    }
    return *number;
}

std::size_t Table::whole_number(const Row& row, std::size_t column, std::size_t least) const {
    constexpr double most = 1e9;
    const double number = row.cells[column].empty() ? -1 : amount(row, column);
    if (number != std::floor(number) || number < static_cast<double>(least) || number > most) {
        reject(row, column, fmt::format("but must be a whole number, {} or more", least));
    }
    return static_cast<std::size_t>(number);
}

void Table::reject(const Row& row, std::size_t column, std::string_view problem) const {
    const std::string& cell = row.cells[column];
    where(row).reject(fmt::format("{} is {}, {}", printable(header_.cells[column]),
                                  cell.empty() ? "empty" : in_quotes(cell), problem));
}

}  // namespace berth::inline base
