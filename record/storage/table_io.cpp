#include "record/storage/table_io.hpp"

#include <algorithm>
#include <cstring>

namespace berth::record {
namespace {

using StoredType = Hdf5Column::Type;

/// Text of any length lies outside its chunk, so it could be neither compressed nor copied with it.
constexpr std::size_t sample_text_bytes = 256;

/// Fewer than a block, as a row with its text in it can take kilobytes.
constexpr std::uint64_t rows_per_compressed_events = 512;

Hdf5Column hdf5_column_of(const Field& field, bool is_of_samples) {
    const auto column = [&](StoredType type, std::size_t size) {
        return Hdf5Column{field.column.name, field.unit, type, size};
    };
    switch (field.column.type) {
        case ColumnType::int32: return column(StoredType::int32, sizeof(std::int32_t));
        case ColumnType::int64: return column(StoredType::int64, sizeof(std::int64_t));
        case ColumnType::float64: return column(StoredType::float64, sizeof(double));
        case ColumnType::word:
            return column(StoredType::word,
                          std::ranges::max(field.column.words, {}, &std::string::size).size());
        case ColumnType::text: break;
    }
    return is_of_samples ? column(StoredType::short_text, sample_text_bytes)
                         : column(StoredType::text, sizeof(const char*));
}

bool holds_letters(const Hdf5Column& column) {
    return column.type >= StoredType::text;
}

void unpack_letters(const Field& field, const Hdf5Column& column, const char* cell, char* row) {
    std::string_view letters;
    if (column.type == StoredType::text) {
        const char* text = nullptr;
        std::memcpy(static_cast<void*>(&text), cell, sizeof text);
        if (text != nullptr) letters = text;
    } else {
        letters = {cell, strnlen(cell, column.size)};
    }
    if (field.column.type == ColumnType::text) {
        field.set_text(row, letters);
        return;
    }
    const std::vector<std::string>& words = field.column.words;
    const auto word = std::ranges::find(words, letters);
    if (word == words.end()) throw Hdf5Error("column " + column.name + " holds an unknown word");
    field.set_number(row, static_cast<std::uint64_t>(word - words.begin()));
}

/// A whole chunk takes room or time, so a small table gets small ones.
std::uint64_t rows_per_chunk(std::uint64_t rows) {
    return std::clamp<std::uint64_t>(rows, 1, rows_per_block);
}

}  // namespace

std::uint64_t end_of_block(std::uint64_t first, std::uint64_t end) {
    return std::min(end, (first / rows_per_block + 1) * rows_per_block);
}

Hdf5Columns hdf5_columns_of(const Table& table) {
    Hdf5Columns columns;
    for (const Field& field : table.fields) {
        columns.push_back(hdf5_column_of(field, table.holds_samples));
    }
    return columns;
}

void read_rows(const Hdf5Table& stored, const Table& table, std::uint64_t first, std::uint64_t end,
               const OnRow& on_row) {
    if (first >= end) return;
    Hdf5Columns columns;
    std::vector<const Field*> fields;
    for (const Field& field : table.fields) {
        const std::optional<Hdf5Column> found = stored.column(field.column.name);
        if (!found) continue;
        const Hdf5Column own = hdf5_column_of(field, table.holds_samples);
        if (holds_letters(own) != holds_letters(*found)) {
            throw Hdf5Error("column " + own.name + " of " + table.name + " has another type");
        }
        columns.push_back(holds_letters(own) ? *found : own);
        fields.push_back(&field);
    }
    if (columns.empty()) throw Hdf5Error("table " + table.name + " has none of its columns");

    const auto unpack = [&](std::string_view packed) {
        for (const char* cell = packed.data(); cell < packed.data() + packed.size();) {
            Row row = table.blank;
            char* start = start_of(row);
            for (std::size_t i = 0; i < columns.size(); cell += columns[i++].size) {
                if (holds_letters(columns[i])) {
                    unpack_letters(*fields[i], columns[i], cell, start);
                } else if (columns[i].type == StoredType::int32) {
                    std::memcpy(start + fields[i]->offset, cell, sizeof(std::int32_t));
                } else {
                    std::memcpy(start + fields[i]->offset, cell, sizeof(std::int64_t));
                }
            }
            on_row(std::move(row));
        }
    };
    for (; first < end; first = end_of_block(first, end)) {
        stored.read(columns, first, end_of_block(first, end) - first, unpack);
    }
}

RowCounts sample_counts_in(const Hdf5File& file) {
    RowCounts counts{};
    for (const Table& table : tables()) {
        if (!table.holds_samples) continue;
        if (const auto stored = file.table(table.name)) {
            counts.at(table.index) = stored->row_count();
        }
    }
    return counts;
}

TextWidths::TextWidths(const Table& table) : table_(&table), lengths_(table.fields.size()) {}

void TextWidths::add(const Row& row) {
    ++rows_;
    for (std::size_t i = 0; i < lengths_.size(); ++i) {
        const Field& field = table_->fields[i];
        if (field.column.type != ColumnType::text) continue;
        const std::size_t length = field.text_in(start_of(row)).size();
        lengths_[i].longest = std::max(lengths_[i].longest, length);
        lengths_[i].sum += length;
    }
}

Hdf5Columns TextWidths::columns() const {
    constexpr std::size_t most_padding_per_row = 256;
    Hdf5Columns columns = hdf5_columns_of(*table_);
    for (std::size_t i = 0; i < columns.size(); ++i) {
        const auto [longest, sum] = lengths_[i];
        if (columns[i].type == StoredType::text && longest <= widest_short_text &&
            longest * rows_ <= 2 * sum + most_padding_per_row * rows_) {
            columns[i].type = StoredType::short_text;
            columns[i].size = longest;
        }
    }
    return columns;
}

TableWriter::TableWriter(Hdf5File& file, const Table& table, std::uint64_t first, std::uint64_t end)
    : table_(&table),
      columns_(hdf5_columns_of(table)),
      stored_(file.create_table(
          table.name, columns_, end, rows_per_chunk(end),
          table.holds_samples ? Compression::deflate_with_checksum : Compression::none)),
      written_(first),
      next_(first),
      end_(end) {}

TableWriter::TableWriter(Hdf5File& file, const Table& table, std::uint64_t count,
                         const TextWidths& widths)
    : table_(&table),
      columns_(widths.columns()),
      rows_per_write_(rows_per_compressed_events),
      stored_(
          file.create_table(table.name, columns_, count, rows_per_write_, Compression::deflate)),
      written_(0),
      next_(0),
      end_(count) {}

void TableWriter::add(const Row& row) {
    const char* start = start_of(row);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
        const Field& field = table_->fields[i];
        const std::size_t size = columns_[i].size;
        if (!holds_letters(columns_[i])) {
            packed_.append(start + field.offset, size);
        } else if (columns_[i].type == StoredType::text) {
            const char* text = texts_.emplace_back(field.text_in(start)).c_str();
            packed_.append(reinterpret_cast<const char*>(&text), sizeof text);
        } else {
            const std::string& letters = field.column.type == ColumnType::text
                                             ? field.text_in(start)
                                             : field.column.words.at(field.number_in(start));
            packed_.append(letters, 0, size).append(size - std::min(size, letters.size()), '\0');
        }
    }
    ++next_;
    if (next_ % rows_per_write_ != 0 && next_ < end_) return;
    stored_.write(columns_, written_, packed_);
    written_ = next_;
    packed_.clear();
    texts_.clear();
}

void TableWriter::copy(const Hdf5Table& source, std::uint64_t end,
                       const std::function<void()>& check) {
    end = std::min(end, end_);
    const bool is_alike = stored_.has_chunks_like(source);
    while (next_ < end) {
        check();
        const std::uint64_t block_end = end_of_block(next_, end);
        if (is_alike && block_end - next_ == rows_per_block) {
            stored_.copy_chunk(source, next_);
            written_ = next_ = block_end;
        } else {
            read_rows(source, *table_, next_, block_end, [this](const Row& row) { add(row); });
        }
    }
}

void TableWriter::finish() const {
    if (written_ != end_) throw Hdf5Error("table " + table_->name + " lacks some of its rows");
}

}  // namespace berth::record
