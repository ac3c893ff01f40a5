// A table with a row for each step or epoch, as Lightning's and Keras's CSVLogger write.
#include <algorithm>

#include "base/input/row_scanner.hpp"
#include "base/text.hpp"
#include "runtime/reading/format.hpp"

namespace berth::runtime {
namespace {

class CsvFormat final : public LineFormat {
    void read_line(std::string_view line, Findings& found) override {
        if (header_.empty()) {
            read_header(line);
            return;
        }
        std::optional<Table::Row> row = RowScanner(line, separator_).next();
        if (!row || row->cells.size() > header_.size()) return;
        Values reading{record::MetricSource::csv};
        for (std::size_t column = 0; std::string& cell : row->cells) {
            if (separator_ == ';') std::ranges::replace(cell, ',', '.');
            if (const auto value = to_double(cell)) reading.add(header_[column], *value);
            ++column;
        }
        found.add(std::move(reading));
    }

    void read_header(std::string_view line) {
        constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
        if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
        const std::string text = decoded(std::string(line), longest_record()).value_or("");
        separator_ = std::ranges::max({',', ';', '\t'}, {},
                                      [&](char mark) { return std::ranges::count(text, mark); });
        std::optional<Table::Row> row = RowScanner(text, separator_).next();
        if (!row) return;
        header_ = std::move(row->cells);
        // In a table with no header, or one of bytes that are no text, nothing has a name.
        for (std::string& name : header_) {
            if (to_double(name) || name != printable(name)) name.clear();
        }
    }

    std::vector<std::string> header_;
    char separator_ = ',';
};

}  // namespace

std::unique_ptr<Format> csv_format() {
    return std::make_unique<CsvFormat>();
}

}  // namespace berth::runtime
