#include "base/input/header_search.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "base/input/row_scanner.hpp"
#include "base/text.hpp"

namespace berth::inline base {
namespace {

constexpr std::size_t most_lines_above_header = 100;

/// Merits are compared part by part, and the larger is the likelier header.
using HeaderMerit = std::array<std::size_t, 3>;
constexpr HeaderMerit certain_header{std::numeric_limits<std::size_t>::max()};

struct HeaderCandidate {
    Table::Row header;
    std::size_t first_line = 0;
    HeaderMerit merit{};
};

/// Shows the first rows, as each separator cuts them, to a fresh copy of `rule`, which may propose
/// a header at each row. The earliest proposal of the highest merit wins.
template <typename Rule>
std::optional<TableLayout> find_layout(std::string_view text, std::string_view separators,
                                       const Rule& rule) {
    std::optional<TableLayout> best;
    HeaderMerit best_merit{};
    for (const char separator : separators) {
        RowScanner scanner(text, separator);
        Rule propose = rule;
        for (auto row = scanner.next(); row && row->line <= most_lines_above_header;
             row = scanner.next()) {
            if (row->filled_cells() == 0) continue;
            std::optional<HeaderCandidate> candidate = propose(*row);
            if (!candidate || (best && candidate->merit <= best_merit)) continue;
            best = TableLayout{std::move(candidate->header), separator, candidate->first_line};
            best_merit = candidate->merit;
            if (best_merit == certain_header) return best;
        }
    }
    return best;
}

/// A title such as "Exported,2024-11-01": a word, and then nothing but keys.
bool is_labelled_key(const Table::Row& row, const Table::CellTest& is_key) {
    const std::string& label = row.cells.front();
    return !label.empty() && !is_among(label.front(), "0123456789+-.") && row.filled_cells() > 1 &&
           std::all_of(row.cells.begin() + 1, row.cells.end(),
                       [&](const std::string& cell) { return cell.empty() || is_key(cell); });
}

/// The likely header once `row`, which has no data, is read. A row with no first cell gives the
/// units of the header above it.
std::optional<Table::Row> header_after(std::optional<Table::Row> header, const Table::Row& row) {
    if (!header || !row.cells.front().empty()) {
        return row.filled_cells() > 1 ? std::optional(row) : std::nullopt;
    }
    std::vector<std::string>& headings = header->cells;
    headings.resize(std::max(headings.size(), row.cells.size()));
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
        headings[i] = std::string(trim(headings[i] + " " + row.cells[i]));
    }
    return header;
}

Table::Row numbered_header_for(const Table::Row& row) {
    Table::Row header{.line = row.line};
    for (std::size_t i = 1; i <= row.cells.size(); ++i) {
        header.cells.push_back(fmt::format("column {}", i));
    }
    return header;
}

}  // namespace

std::optional<TableLayout> layout_by_key_column(std::string_view text,
                                                std::string_view key_columns) {
    const auto is_key = [&](const std::string& cell) {
        return is_listed(Table::plain_name(cell), key_columns);
    };
    return find_layout(text, ",;\t", [&](const Table::Row& row) -> std::optional<HeaderCandidate> {
        if (row.filled_cells() == 1 || std::ranges::none_of(row.cells, is_key)) return std::nullopt;
        return HeaderCandidate{row, row.line + 1, certain_header};
    });
}

std::optional<TableLayout> layout_by_key_cell(std::string_view text,
                                              const Table::CellTest& is_key) {
    const auto rule = [&is_key, above = std::optional<Table::Row>()](
                          const Table::Row& row) mutable -> std::optional<HeaderCandidate> {
        if (is_labelled_key(row, is_key)) return std::nullopt;
        if (std::ranges::none_of(row.cells, is_key)) {
            above = header_after(std::move(above), row);
            return std::nullopt;
        }
        if (above) return HeaderCandidate{*above, row.line, certain_header};
        if (row.filled_cells() == 1) return std::nullopt;
        return HeaderCandidate{numbered_header_for(row), row.line};
    };
    // Commas come last, since a row such as "07:00;0,5" has a decimal one.
    return find_layout(text, ";\t,", rule);
}

std::optional<TableLayout> layout_by_likely_columns(
    std::string_view text, const std::vector<std::string>& likely_columns) {
    std::set<std::string> likely;
    for (const std::string& name : likely_columns) likely.insert(Table::plain_name(name));
    return find_layout(text, ",;\t", [&](const Table::Row& row) {
        std::set<std::string> found;
        for (const std::string& cell : row.cells) {
            if (likely.contains(Table::plain_name(cell))) found.insert(Table::plain_name(cell));
        }
        return HeaderCandidate{
            row,
            row.line + 1,
            {found.size(), most_lines_above_header - row.line, row.filled_cells()}};
    });
}

}  // namespace berth::inline base
