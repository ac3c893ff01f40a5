#include "launcher/input/table.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>

#include "launcher/input/suggest.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

constexpr std::size_t most_lines_above_header = 100;

/// Cuts text into rows, with RFC 4180's quotes.
class RowScanner {
public:
    /// If it is `exact`, a comment needs a space after its "#", and quoted cells are not tidied.
    RowScanner(std::string_view text, char separator, bool is_exact = false)
        : rest_(text), separator_(separator), is_exact_(is_exact) {}

    /// Nothing at the end of the text, or if a quote is left open.
    std::optional<Table::Row> next() {
        while (is_at_comment()) skip_line();
        starts_with_hash_ = rest_.starts_with('#');
        if (rest_.empty()) return std::nullopt;
        Table::Row row{.line = line_, .cells = {{}}};
        std::map<std::size_t, std::string> quoted_cells;
        for (bool is_quoted = false; is_quoted || (!rest_.empty() && rest_.front() != '\n');) {
            if (rest_.empty()) {
                open_quote_line_ = row.line;
                return std::nullopt;
            }
            const char letter = take();
            std::string& cell = row.cells.back();
            if (letter == '"' && is_quoted && rest_.starts_with('"')) {
                cell += take();
            } else if (letter == '"' && (is_quoted || trim(cell).empty())) {
                is_quoted = !is_quoted;
                if (is_quoted) cell.clear();
                if (!is_quoted && is_exact_) quoted_cells[row.cells.size() - 1] = cell;
            } else if (letter == separator_ && !is_quoted) {
                row.cells.emplace_back();
            } else {
                cell += letter;
            }
        }
        skip_line();
        tidy(row.cells, quoted_cells);
        return row;
    }

    /// Of the last row.
    [[nodiscard]] bool starts_with_hash() const { return starts_with_hash_; }

    [[nodiscard]] std::optional<std::size_t> open_quote_line() const { return open_quote_line_; }

private:
    [[nodiscard]] bool is_at_comment() const {
        if (is_exact_) return rest_.starts_with("# ");
        // What a spreadsheet saves for a formula that failed.
        for (const char* error : {"#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!"}) {
            if (rest_.starts_with(error)) return false;
        }
        return rest_.starts_with('#');
    }

    void tidy(std::vector<std::string>& cells, std::map<std::size_t, std::string>& quoted) const {
        for (std::size_t i = 0; i < cells.size(); ++i) {
            std::string& cell = cells[i];
            const bool is_all_quoted = quoted.contains(i) && trim(quoted[i]) == trim(cell);
            cell = is_all_quoted ? std::move(quoted[i]) : std::string(trim(cell));
            // As spreadsheets, and berth itself, mark text that is no formula.
            if (!is_exact_ && cell.size() > 1 && cell[0] == '\'' && is_among(cell[1], "=+-@")) {
                cell.erase(0, 1);
            }
        }
    }

    char take() {
        const char letter = rest_.front();
        rest_.remove_prefix(1);
        if (letter == '\n') ++line_;
        return letter;
    }

    void skip_line() {
        for (char letter = ' '; letter != '\n' && !rest_.empty();) letter = take();
    }

    std::string_view rest_;
    char separator_;
    bool is_exact_;
    bool starts_with_hash_ = false;
    std::size_t line_ = 1;
    std::optional<std::size_t> open_quote_line_;
};

bool is_one_of(std::string_view heading, std::string_view names) {
    return std::ranges::count(split(names), Table::plain_name(heading)) > 0;
}

std::optional<Table::Row> find_header(RowScanner& scanner, std::string_view key_columns) {
    for (auto row = scanner.next(); row && row->line <= most_lines_above_header;
         row = scanner.next()) {
        const auto names =
            std::ranges::count_if(row->cells, [](const auto& cell) { return !cell.empty(); });
        if (names > 1 && std::ranges::any_of(row->cells, [&](const auto& cell) {
                return is_one_of(cell, key_columns);
            })) {
            return row;
        }
    }
    return std::nullopt;
}

struct Start {
    Table::Row header;
    char separator = ',';
    std::size_t line = 0;
};

std::size_t filled_cells(const Table::Row& row) {
    return row.cells.size() - static_cast<std::size_t>(std::ranges::count(row.cells, ""));
}

/// As "Exported,2024-11-01": a word, and then nothing but keys.
bool is_labelled_key(const Table::Row& row, const Table::CellTest& is_key) {
    const std::string& label = row.cells.front();
    return !label.empty() && !is_among(label.front(), "0123456789+-.") && filled_cells(row) > 1 &&
           std::all_of(row.cells.begin() + 1, row.cells.end(),
                       [&](const std::string& cell) { return cell.empty() || is_key(cell); });
}

/// The likely header once `row`, which has no data, is read. One with no first cell gives units.
std::optional<Table::Row> header_after(std::optional<Table::Row> header, const Table::Row& row) {
    if (!header || !row.cells.front().empty()) {
        return filled_cells(row) > 1 ? std::optional(row) : std::nullopt;
    }
    std::vector<std::string>& headings = header->cells;
    headings.resize(std::max(headings.size(), row.cells.size()));
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
        headings[i] = std::string(trim(headings[i] + " " + row.cells[i]));
    }
    return header;
}

std::optional<Start> find_start(std::string_view text, const Table::CellTest& is_key) {
    std::optional<Start> headless;
    for (const char separator : {';', '\t', ','}) {
        RowScanner scanner(text, separator);
        std::optional<Table::Row> above;
        for (auto row = scanner.next(); row && row->line <= most_lines_above_header;
             row = scanner.next()) {
            const std::size_t filled = filled_cells(*row);
            if (filled == 0 || is_labelled_key(*row, is_key)) continue;
            if (std::ranges::none_of(row->cells, is_key)) {
                above = header_after(std::move(above), *row);
                continue;
            }
            if (above) return Start{std::move(*above), separator, row->line};
            if (headless || filled == 1) continue;
            headless = Start{{.line = row->line}, separator, row->line};
            for (std::size_t i = 1; i <= row->cells.size(); ++i) {
                headless->header.cells.push_back(fmt::format("column {}", i));
            }
        }
    }
    return headless;
}

/// The first row with the most of `likely_columns`, by the separator that cuts it into most cells.
Start find_likeliest_header(std::string_view text, const std::vector<std::string>& likely_columns) {
    std::set<std::string> likely;
    for (const std::string& name : likely_columns) likely.insert(Table::plain_name(name));
    Start best;
    std::tuple<std::ptrdiff_t, std::size_t, std::size_t> best_merit;
    for (const char separator : {',', ';', '\t'}) {
        RowScanner scanner(text, separator);
        for (auto row = scanner.next(); row && row->line <= most_lines_above_header;
             row = scanner.next()) {
            const std::tuple merit(std::ranges::count_if(likely,
                                                         [&](const std::string& name) {
                                                             return std::ranges::count(
                                                                        row->cells, name,
                                                                        Table::plain_name) > 0;
                                                         }),
                                   most_lines_above_header - row->line, filled_cells(*row));
            if (filled_cells(*row) == 0 || merit <= best_merit) continue;
            best_merit = merit;
            best = {*row, separator, row->line + 1};
        }
    }
    return best;
}

std::optional<double> with_decimal_comma(std::string cell) {
    if (std::ranges::count(cell, ',') != 1) return std::nullopt;
    std::ranges::replace(cell, ',', '.');
    return to_double(cell);
}

/// As "1,234" could, and "0,234" and "1,23" could not.
bool could_mark_thousands(std::string_view cell, char mark) {
    const std::size_t place = cell.find(mark);
    return place <= 3 && cell.size() == place + 4 && !cell.starts_with('0');
}

}  // namespace

Table::Table(std::string file, std::string_view text, std::string_view key_columns)
    : file_(std::move(file)) {
    for (const char separator : {',', ';', '\t'}) {
        RowScanner scanner(text, separator);
        auto header = find_header(scanner, key_columns);
        if (!header) continue;
        header_ = std::move(*header);
        read_rows(text, separator, header_.line + 1);
        reject_summary("total totals");
        return;
    }
    Where{file_}.reject(fmt::format(
        "no header with the column \"{}\" was found; start with the columns' names, between commas",
        split(key_columns).front()));
}

Table Table::above_rows_with(std::string file, std::string_view text, const CellTest& is_key) {
    Table table(std::move(file));
    std::optional<Start> start = find_start(text, is_key);
    if (!start) {
        Where{table.file_}.reject(
            "no row with a time and a value was found; give those two columns, with times such as "
            "2024-03-28T14:00Z");
    }
    table.header_ = std::move(start->header);
    table.read_rows(text, start->separator, start->line);
    return table;
}

Table Table::as_typed(std::string file, std::string_view text,
                      const std::vector<std::string>& likely_columns) {
    Table table(std::move(file));
    Start start = find_likeliest_header(text, likely_columns);
    table.header_ = std::move(start.header);
    const std::vector<std::string>& headings = table.header_.cells;
    std::size_t needed = headings.size();
    while (needed > 0 && headings[needed - 1].empty()) --needed;

    RowScanner scanner(text, start.separator, true);
    while (auto row = scanner.next()) {
        if (row->line < start.line || filled_cells(*row) == 0) continue;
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
    table.require_rows(scanner.open_quote_line());
    return table;
}

bool Table::has_rows_with(std::string_view text, const CellTest& is_key) {
    return find_start(text, is_key).has_value();
}

void Table::read_rows(std::string_view text, char separator, std::size_t first_line) {
    has_decimal_commas_ = separator == ';';
    RowScanner scanner(text, separator);
    while (auto row = scanner.next()) {
        if (row->line >= first_line) add(std::move(*row));
    }
    require_rows(scanner.open_quote_line());
}

void Table::require_rows(std::optional<std::size_t> open_quote_line) const {
    if (open_quote_line) {
        Where{file_, *open_quote_line}.reject(
            "a quote is opened and never closed; close it, or remove it");
    }
    if (rows_.empty()) where(header_).reject("there are no rows below the header; add some");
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
    if (row.cells == header_.cells) return;  // as where files were joined
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
        if (!with_decimal_comma(row.cells[i]) || could_mark_thousands(row.cells[i], ',')) continue;
        has_decimal_commas_ = true;
        columns_with_decimal_commas_.insert(i);
    }
    rows_.push_back(std::move(row));
}

std::string Table::plain_name(std::string_view heading) {
    std::string name = lower_case(heading);
    std::ranges::replace_if(name, [](char letter) { return is_among(letter, " -"); }, '_');
    return name;
}

std::optional<std::size_t> Table::find_column(std::string_view name) const {
    std::optional<std::size_t> found;
    for (std::size_t i = 0; i < header_.cells.size(); ++i) {
        if (!is_one_of(header_.cells[i], name)) continue;
        if (found) {
            where(header_).reject(fmt::format("two columns are named {}; remove one",
                                              in_quotes(split(name).front())));
        }
        found = i;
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
    if (is_one_of(label, labels) && std::ranges::count(rows_, label, label_of) == 1) {
        where(rows_.back()).reject("this row sums up the others; remove it");
    }
}

std::optional<double> Table::find_number(const Row& row, std::size_t column) const {
    const std::string& cell = row.cells[column];
    std::optional<double> number = to_double(cell);
    if (number && columns_with_decimal_commas_.contains(column) &&
        could_mark_thousands(cell, '.')) {
        reject(row, column,
               "in a column with decimal commas, so the point could mark thousands; write it "
               "without one");
    }
    if (!number) {
        number = with_decimal_comma(cell);
        if (number && !has_decimal_commas_) {
            reject(row, column,
                   "in which the comma could mark decimals or thousands; write it without one");
        }
    }
    return number && std::isfinite(*number) ? number : std::nullopt;
}

double Table::number(const Row& row, std::size_t column) const {
    const std::optional<double> number = find_number(row, column);
    if (!number) reject(row, column, "but must be a number");
    return *number;
}

double Table::amount(const Row& row, std::size_t column) const {
    const std::optional<double> number = find_number(row, column);
    if (!number || *number < 0) reject(row, column, "but must be a number, 0 or more");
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

}  // namespace berth
