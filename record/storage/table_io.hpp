// Between the record's rows and the tables of an HDF5 file.
//
// A sample has one row number for the whole run, and every file that holds it has it in that row,
// in chunks of one size. So files are joined by copying chunks, with no recompression, and any file
// that has a row can stand in for another.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "record/storage/hdf5.hpp"
#include "record/storage/schema.hpp"

namespace berth::record {

inline constexpr std::uint64_t rows_per_block = 8192;

/// Where the block that has the row `first` ends, or `end` if that is sooner.
[[nodiscard]] std::uint64_t end_of_block(std::uint64_t first, std::uint64_t end);

[[nodiscard]] Hdf5Columns hdf5_columns_of(const Table& table);

/// A column that the stored table lacks keeps its default, and one that this build lacks is
/// skipped. Throws Hdf5Error.
void read_rows(const Hdf5Table& stored, const Table& table, std::uint64_t first, std::uint64_t end,
               const OnRow& on_row);

/// Of the sample tables.
[[nodiscard]] RowCounts sample_counts_in(const Hdf5File& file);

/// Finds the columns in which a table of events compresses. Text of any length lies outside the
/// table and is never compressed, so a column gets a fixed width unless that would be mostly
/// padding.
class TextWidths {
public:
    explicit TextWidths(const Table& table);

    void add(const Row& row);
    [[nodiscard]] Hdf5Columns columns() const;

private:
    struct Lengths {
        std::size_t longest = 1;
        std::size_t sum = 0;
    };

    const Table* table_;
    std::vector<Lengths> lengths_;
    std::size_t rows_ = 0;
};

/// Writes a table's rows from `first` up to `end`, in order.
class TableWriter {
public:
    TableWriter(Hdf5File& file, const Table& table, std::uint64_t first, std::uint64_t end);

    /// Compresses a table of events, whose rows must be those that `widths` was given.
    TableWriter(Hdf5File& file, const Table& table, std::uint64_t count, const TextWidths& widths);

    [[nodiscard]] const Table& table() const { return *table_; }
    [[nodiscard]] std::uint64_t next_row() const { return next_; }

    void add(const Row& row);

    /// Takes its next rows from that table, up to `end`. `check` is called for each chunk, and may
    /// throw.
    void copy(const Hdf5Table& source, std::uint64_t end, const std::function<void()>& check);

    /// Throws if rows are lacking.
    void finish() const;

private:
    const Table* table_;
    Hdf5Columns columns_;
    std::uint64_t rows_per_write_ = rows_per_block;
    Hdf5Table stored_;
    std::uint64_t written_;
    std::uint64_t next_;
    std::uint64_t end_;
    std::string packed_;
    std::deque<std::string> texts_;  ///< That `packed_` points into.
};

}  // namespace berth::record
