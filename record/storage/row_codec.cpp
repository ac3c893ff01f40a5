#include "record/storage/row_codec.hpp"

#include <algorithm>
#include <bit>
#include <cassert>
#include <utility>

namespace berth::record {
namespace {

constexpr std::size_t most_columns = 64;  // the bits of a mask
constexpr std::uint64_t quiet_nan_bits = 0x7FF8000000000000;

void put_varint(std::string& bytes, std::uint64_t number) {
    for (; number >= 0x80U; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
    bytes += static_cast<char>(number);
}

std::string_view take_bytes(std::string_view& bytes, std::uint64_t count) {
    if (count > bytes.size()) throw MalformedRow("a row breaks off");
    const std::string_view taken(bytes.data(), count);
    bytes.remove_prefix(count);
    return taken;
}

template <typename Number>
Number take_number(std::string_view& bytes) {
    Number number{};
    std::memcpy(&number, take_bytes(bytes, sizeof number).data(), sizeof number);
    return number;
}

std::uint64_t take_varint(std::string_view& bytes) {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const auto byte = take_number<std::uint8_t>(bytes);
        number |= std::uint64_t{byte & 0x7FU} << shift;
        if (byte < 0x80U) return number;
    }
    throw MalformedRow("a number is too long");
}

std::uint64_t zigzag(std::uint64_t difference) {
    return (difference << 1U) ^ (0 - (difference >> 63U));
}

std::uint64_t unzigzag(std::uint64_t code) {
    return (code >> 1U) ^ (0 - (code & 1U));
}

bool is_integer(ColumnType type) {
    return type == ColumnType::int32 || type == ColumnType::int64;
}

}  // namespace

PreviousRows::PreviousRows(const Schema& schema) : tables_(schema.size()) {
    for (const TableLayout& table : schema) {
        std::vector<std::uint64_t>& numbers = initial_numbers_.emplace_back();
        for (const Column& column : table.columns) {
            numbers.push_back(column.type == ColumnType::float64 ? quiet_nan_bits : 0);
        }
    }
}

PreviousRows::Previous& PreviousRows::of(std::size_t table) {
    Previous& previous = tables_[table];
    if (previous.batch == batch_) return previous;
    previous.batch = batch_;
    previous.mask = 0;
    previous.numbers = initial_numbers_[table];
    previous.differences.resize(previous.numbers.size());
    return previous;
}

void RowEncoder::encode(const Row& row, std::string& batch) {
    const std::vector<Field>& fields = tables()[row.index()].fields;
    assert(fields.size() <= most_columns);
    PreviousRows::Previous& previous = previous_.of(row.index());
    const char* start = start_of(row);

    std::uint64_t mask = 0;
    bool has_same_differences = true;
    for (std::size_t i = 0; i < fields.size(); ++i) {
        const ColumnType type = fields[i].column.type;
        if (type == ColumnType::text) {
            if (!fields[i].text_in(start).empty()) mask |= std::uint64_t{1} << i;
            continue;
        }
        const std::uint64_t difference = fields[i].number_in(start) - previous.numbers[i];
        if (difference == 0) continue;
        mask |= std::uint64_t{1} << i;
        previous.numbers[i] += difference;
        if (std::exchange(previous.differences[i], difference) != difference &&
            type != ColumnType::float64) {
            has_same_differences = false;
        }
    }
    const bool repeats = std::exchange(previous.mask, mask) == mask && has_same_differences;
    put_varint(batch, 2 * row.index() + (repeats ? 1 : 0));
    if (!repeats) put_varint(batch, mask);
    for (; mask != 0; mask &= mask - 1) {
        const auto i = static_cast<std::size_t>(std::countr_zero(mask));
        if (fields[i].column.type == ColumnType::text) {
            put_varint(batch, fields[i].text_in(start).size());
            batch += fields[i].text_in(start);
        } else if (fields[i].column.type == ColumnType::float64) {
            batch.append(start + fields[i].offset, sizeof(double));
        } else if (!repeats) {
            put_varint(batch, zigzag(previous.differences[i]));
        }
    }
}

RowDecoder::RowDecoder(const Schema& schema, Encoding encoding)
    : encoding_(encoding), previous_(schema) {
    for (const TableLayout& layout : schema) {
        BoundTable& bound = tables_.emplace_back(BoundTable{find_table(layout.name), {}});
        for (const Column& column : layout.columns) {
            bound.columns.push_back(bind(column, bound.table));
        }
    }
}

RowDecoder::BoundColumn RowDecoder::bind(const Column& stored, const Table* table) {
    BoundColumn bound{stored.type, nullptr, {}};
    if (table == nullptr) return bound;
    for (const Field& field : table->fields) {
        const Column& own = field.column;
        const bool is_alike =
            own.type == stored.type || (is_integer(own.type) && is_integer(stored.type));
        if (own.name != stored.name || !is_alike) continue;
        bound.field = &field;
        for (const std::string& word : stored.words) {
            bound.words.push_back(
                static_cast<std::size_t>(std::ranges::find(own.words, word) - own.words.begin()));
        }
    }
    return bound;
}

void RowDecoder::set(const BoundColumn& column, char* row, std::uint64_t number) {
    if (column.type == ColumnType::word) {
        const Column& own = column.field->column;
        if (number >= column.words.size() || column.words[number] == own.words.size()) {
            throw MalformedRow("column " + own.name + " holds an unknown word");
        }
        number = column.words[number];
    }
    column.field->set_number(row, number);
}

void RowDecoder::decode(std::string_view batch, const OnRow& on_row, const Table* only) {
    previous_.start_batch();
    const bool is_compact = encoding_ == Encoding::compact;
    Row row;
    while (!batch.empty()) {
        const std::uint64_t tag =
            is_compact ? take_varint(batch) : take_number<std::uint8_t>(batch);
        const std::uint64_t index = is_compact ? tag / 2 : tag;
        if (index >= tables_.size()) throw MalformedRow("a row is of no table");
        const Table* table = tables_[index].table;
        const bool is_wanted = table != nullptr && (only == nullptr || only == table);
        if (is_wanted) row = table->blank;
        char* start = is_wanted ? start_of(row) : nullptr;
        if (is_compact) {
            take_compact(batch, index, tag % 2 == 1, start);
        } else {
            take_fixed(batch, index, start);
        }
        if (is_wanted) on_row(std::move(row));  // NOLINT(bugprone-use-after-move): assigned anew
    }
}

void RowDecoder::take_compact(std::string_view& batch, std::size_t table, bool repeats, char* row) {
    const std::vector<BoundColumn>& columns = tables_[table].columns;
    if (columns.size() > most_columns) throw MalformedRow("a table has too many columns");
    PreviousRows::Previous& previous = previous_.of(table);
    if (!repeats) previous.mask = take_varint(batch);
    std::uint64_t mask = previous.mask;
    for (std::size_t i = 0; i < columns.size(); ++i, mask >>= 1U) {
        const BoundColumn& column = columns[i];
        const bool is_given = (mask & 1U) != 0;
        const bool is_kept = row != nullptr && column.field != nullptr;
        if (column.type == ColumnType::text) {
            const std::string_view text = take_bytes(batch, is_given ? take_varint(batch) : 0);
            if (is_kept) column.field->set_text(row, text);
            continue;
        }
        if (is_given && column.type == ColumnType::float64) {
            previous.numbers[i] = take_number<std::uint64_t>(batch);
        } else if (is_given) {
            if (!repeats) previous.differences[i] = unzigzag(take_varint(batch));
            previous.numbers[i] += previous.differences[i];
        }
        if (is_kept) set(column, row, previous.numbers[i]);
    }
}

void RowDecoder::take_fixed(std::string_view& batch, std::size_t table, char* row) const {
    for (const BoundColumn& column : tables_[table].columns) {
        const bool is_kept = row != nullptr && column.field != nullptr;
        if (column.type == ColumnType::text) {
            const std::string_view text = take_bytes(batch, take_number<std::uint32_t>(batch));
            if (is_kept) column.field->set_text(row, text);
            continue;
        }
        std::uint64_t number = 0;
        if (column.type == ColumnType::word) {
            number = take_number<std::uint8_t>(batch);
        } else if (column.type == ColumnType::int32) {
            number = static_cast<std::uint64_t>(std::int64_t{take_number<std::int32_t>(batch)});
        } else {
            number = take_number<std::uint64_t>(batch);
        }
        if (is_kept) set(column, row, number);
    }
}

}  // namespace berth::record
