// A table with a row for each step or epoch, as Lightning's and Keras's CSVLogger write.
#include <algorithm>

#include "base/input/row_scanner.hpp"
#include "base/text.hpp"
#include "runtime/reading/format.hpp"

namespace berth::runtime {
namespace {

class CsvFormat final : public LineFormat {
    void read_line(std::string_view line, Findings& found) override {
        if (!has_rows_ && takes_for_header(line)) return;
        std::optional<Table::Row> row = RowScanner(line, separator_).next();
        if (!row || row->cells.size() > header_.size()) return;
        Values reading{record::MetricSource::csv};
        for (std::size_t column = 0; std::string& cell : row->cells) {
            if (separator_ == ';') std::ranges::replace(cell, ',', '.');
            if (const auto value = to_double(cell)) reading.add(name_of_cell(*row, column), *value);
            ++column;
        }
        has_rows_ |= !reading.metrics.empty();
        found.add(std::move(reading));
    }

    /// A table may have a row for each metric, under "metric,value".
    [[nodiscard]] std::string_view name_of_cell(const Table::Row& row, std::size_t column) const {
        if (lower_case(header_[column]) != "value") return header_[column];
        for (std::size_t other = 0; other < row.cells.size(); ++other) {
            if (is_listed(lower_case(header_[other]), "metric name tag key")) {
                return row.cells[other];
            }
        }
        return header_[column];
    }

    /// The header is the last line of names before the first numbers, as a title may come before
    /// it.
    bool takes_for_header(std::string_view line) {
        constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
        if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
        const std::string text = decoded(std::string(line), longest_record()).value_or("");
        const char separator = std::ranges::max(
            {';', '\t', ','}, {}, [&](char mark) { return std::ranges::count(text, mark); });
        std::optional<Table::Row> row = RowScanner(text, separator).next();
        const auto is_no_name = [](const std::string& cell) {
            return to_double(cell.substr(0, cell.find(','))) || cell != printable(cell);
        };
        if (!row || row->filled_cells() == 0 || std::ranges::any_of(row->cells, is_no_name)) {
            return false;
        }
        header_ = std::move(row->cells);
        separator_ = separator;
        return true;
    }

    std::vector<std::string> header_;
    char separator_ = ',';
    bool has_rows_ = false;
};

}  // namespace

std::unique_ptr<Format> csv_format() {
    return std::make_unique<CsvFormat>();
}

}  // namespace berth::runtime
