// The rows' `columns` as data. Files describe their tables in these terms and are matched to the
// rows by name, so the storage has no code for any one table, and a column can be added freely.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "policies/core/named.hpp"
#include "record/rows/rows.hpp"

namespace berth::record {

/// A `word` is a value of an enum that has names.
enum class ColumnType : std::uint8_t { int32, int64, float64, text, word };
constexpr auto names_of(ColumnType /*tag*/) {
    return std::to_array<std::string_view>({"i32", "i64", "f64", "text", "word"});
}

struct Column {
    std::string name;
    ColumnType type{};
    std::vector<std::string> words;

    bool operator==(const Column&) const = default;
    static auto fields(auto& self) { return std::tie(self.name, self.type, self.words); }
};

struct TableLayout {
    std::string name;
    std::vector<Column> columns;

    bool operator==(const TableLayout&) const = default;
    static auto fields(auto& self) { return std::tie(self.name, self.columns); }
};

using Schema = std::vector<TableLayout>;

/// A column of this build, and its member in a row that `start_of` points to.
struct Field {
    Column column;
    std::string unit;
    std::size_t offset = 0;

    /// An integer or an enum by its value, and a double by its bits.
    [[nodiscard]] std::uint64_t number_in(const char* row) const {
        if (column.type == ColumnType::word) return load<std::uint8_t>(row);
        if (column.type != ColumnType::int32) return load<std::uint64_t>(row);
        return static_cast<std::uint64_t>(std::int64_t{load<std::int32_t>(row)});
    }
    void set_number(char* row, std::uint64_t number) const {
        if (column.type == ColumnType::word) {
            store(row, static_cast<std::uint8_t>(number));
        } else if (column.type == ColumnType::int32) {
            store(row, static_cast<std::uint32_t>(number));
        } else {
            store(row, number);
        }
    }

    [[nodiscard]] const std::string& text_in(const char* row) const {
        return *reinterpret_cast<const std::string*>(row + offset);
    }
    void set_text(char* row, std::string_view text) const {
        *reinterpret_cast<std::string*>(row + offset) = text;
    }

private:
    template <typename Number>
    [[nodiscard]] Number load(const char* row) const {
        Number number{};
        std::memcpy(&number, row + offset, sizeof number);
        return number;
    }
    void store(char* row, auto number) const { std::memcpy(row + offset, &number, sizeof number); }
};

struct Table {
    std::size_t index = 0;  ///< In `Row`.
    std::string name;
    std::vector<Field> fields;
    bool holds_samples = false;
    Row blank;  ///< With every column's default.
};

inline constexpr std::size_t table_count = std::variant_size_v<Row>;

/// A number of rows for each table, by its index.
using RowCounts = std::array<std::uint64_t, table_count>;
[[nodiscard]] std::uint64_t total_of(const RowCounts& counts);

using OnRow = std::function<void(Row&&)>;

[[nodiscard]] const std::vector<Table>& tables();
[[nodiscard]] const Schema& current_schema();

/// Null if this build has no such table.
[[nodiscard]] const Table* find_table(std::string_view name);

template <typename RowType>
[[nodiscard]] const Table& table_of() {
    static const Table& table = tables()[Row(RowType{}).index()];
    return table;
}

[[nodiscard]] const char* start_of(const Row& row);
[[nodiscard]] char* start_of(Row& row);

}  // namespace berth::record
