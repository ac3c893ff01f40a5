// Rows as the journal holds them, in batches that each decode by themselves.
//
//   row = tag (varint), mask (varint), the values of the columns whose bits the mask sets
//
// A number is left out if it is that of the table's previous row in the batch, and text if it is
// empty. An integer or a word is a zigzag varint of its difference from that row's, a double is its
// 8 bytes, and text is its length (varint) and its bytes.
//
// The tag is twice the table's index. One more means that the mask and the integers' differences
// are those of the previous row, and are left out.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "record/storage/schema.hpp"

namespace berth::record {

class MalformedRow : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Each table's previous row in the batch.
class PreviousRows {
public:
    struct Previous {
        std::uint64_t mask = 0;
        std::vector<std::uint64_t> numbers;
        std::vector<std::uint64_t> differences;  ///< From the row before it.
        std::uint64_t batch = 0;
    };

    explicit PreviousRows(const Schema& schema);

    void start_batch() { ++batch_; }
    [[nodiscard]] Previous& of(std::size_t table);

private:
    std::vector<std::vector<std::uint64_t>> initial_numbers_;
    std::vector<Previous> tables_;
    std::uint64_t batch_ = 1;
};

class RowEncoder {
public:
    void start_batch() { previous_.start_batch(); }
    void encode(const Row& row, std::string& batch);

private:
    PreviousRows previous_{current_schema()};
};

/// Reads rows that were written with any schema. A column that this build lacks is skipped, as is
/// a table, and a column that the schema lacks keeps its default.
class RowDecoder {
public:
    /// Formats 1 and 2 have a `fixed` encoding: a byte for the table, and every column in full.
    enum class Encoding : std::uint8_t { compact, fixed };

    explicit RowDecoder(const Schema& schema, Encoding encoding = Encoding::compact);

    /// Passes on every row, or those of the table `only`. Throws MalformedRow.
    void decode(std::string_view batch, const OnRow& on_row, const Table* only = nullptr);

private:
    struct BoundColumn {
        ColumnType type{};
        const Field* field = nullptr;
        std::vector<std::size_t> words;  ///< This build's value for each stored one.
    };
    struct BoundTable {
        const Table* table = nullptr;
        std::vector<BoundColumn> columns;
    };

    [[nodiscard]] static BoundColumn bind(const Column& stored, const Table* table);
    static void set(const BoundColumn& column, char* row, std::uint64_t number);
    void take_compact(std::string_view& batch, std::size_t table, bool repeats, char* row);
    void take_fixed(std::string_view& batch, std::size_t table, char* row) const;

    Encoding encoding_;
    std::vector<BoundTable> tables_;
    PreviousRows previous_;
};

}  // namespace berth::record
