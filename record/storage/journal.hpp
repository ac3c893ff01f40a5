// The run's truth while it lasts: a file of rows that survives a kill at any moment.
//
//   file  = "berthjnl", format version (u32), the header as an entry, checkpoint, tail
//   entry = length (u32), CRC-32 (u32), an EntryKind (u8), a batch of rows (row_codec.hpp)
//
// Rows are appended to the tail. Compaction replaces the file by one whose checkpoint says the same
// in fewer rows. An *offset* is a byte of one file. A *position* counts all that was ever appended,
// so it outlasts compaction; run.h5 and run.owner name positions. A tail entry's CRC starts from
// its position, so that no entry is valid in another's place.
//
// Reading stops at the first entry that fails its checksum. A kill can tear the last one; anything
// else is damage, which record_view.hpp and recovery.hpp deal with.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "record/storage/row_codec.hpp"

namespace berth::record {

struct JournalHeader {
    std::uint32_t version = record_format_version;
    std::int64_t origin = 0;  ///< A position, less its offset. The Python package reads it too.
    std::uint64_t tail_offset = 0;
    std::string run_id;  ///< In the names of the run's segments.
    Schema schema;
    std::vector<std::uint64_t> sealed;  ///< For each table of `schema`, the rows that it dropped.

    /// Of a journal with this build's tables, and with nothing in it.
    [[nodiscard]] static JournalHeader empty(std::string run_id);
    [[nodiscard]] static JournalHeader of_old_format(std::uint32_t version);

    /// From the first bytes of a journal; nothing if they are no whole header.
    [[nodiscard]] static std::optional<JournalHeader> parse(std::string_view bytes);
    [[nodiscard]] std::string bytes() const;

    [[nodiscard]] bool is_old() const;
    [[nodiscard]] RowCounts sealed_rows() const;
    [[nodiscard]] std::uint64_t position_of(std::uint64_t offset) const {
        return offset + static_cast<std::uint64_t>(origin);
    }
    [[nodiscard]] std::uint64_t offset_of(std::uint64_t position) const {
        return position - static_cast<std::uint64_t>(origin);
    }
    [[nodiscard]] std::uint64_t tail_position() const { return position_of(tail_offset); }

    static auto fields(auto& self) {
        return std::tie(self.origin, self.tail_offset, self.run_id, self.schema, self.sealed);
    }
};

enum class EntryKind : std::uint8_t {
    rows,
    carried,  ///< Copies of sealed samples, which the fold needs and a table's reader must not see.
};

/// Gathers rows into an entry.
class EntryBuilder {
public:
    void add(const Row& row);
    [[nodiscard]] bool is_full() const;

    /// Appends the entry to `bytes`, unless it has no rows, and starts the next. In a checkpoint
    /// the position is 0.
    void close(std::string& bytes, std::uint64_t position, EntryKind kind = EntryKind::rows);

private:
    RowEncoder encoder_;
    std::string payload_ = std::string(1, '\0');
};

/// Sees the file as long as it was when it was opened.
class JournalReader {
public:
    /// A file that is missing or has no header of berth's has no entries. Throws InputError if it
    /// cannot be read.
    explicit JournalReader(const std::filesystem::path& path);

    [[nodiscard]] bool exists() const { return static_cast<bool>(file_); }
    [[nodiscard]] const std::optional<JournalHeader>& header() const { return header_; }

    /// Takes a copy of the header, in place of one that is damaged.
    void assume(JournalHeader header);

    /// Passes on the rows of the next entry, or those of the table `only`. False if that entry is
    /// not whole. Throws InputError for a whole one that holds no rows of berth's.
    bool read_entry(const OnRow& on_row, const OnRow& on_carried = {}, const Table* only = nullptr);

    /// Where the next entry starts; 0 without a header.
    [[nodiscard]] std::uint64_t offset() const { return offset_; }
    [[nodiscard]] std::uint64_t size() const { return size_; }

    /// To the start of an entry, which may lie beyond damage or beyond the end.
    void go_to(std::uint64_t offset) { offset_ = offset; }

    /// Whether what follows `offset` is nothing but what a kill or a crash of the node leaves: the
    /// start of one more entry, and zeros.
    [[nodiscard]] bool ends_in_a_tear(std::uint64_t offset) const;

private:
    [[nodiscard]] std::string_view bytes_at(std::uint64_t offset, std::uint64_t count);
    [[nodiscard]] std::uint32_t seed_at(std::uint64_t offset) const;

    std::filesystem::path path_;
    Descriptor file_;
    std::uint64_t size_ = 0;
    std::uint64_t offset_ = 0;
    std::optional<JournalHeader> header_;
    std::optional<RowDecoder> decoder_;
    std::string window_;
    std::uint64_t window_offset_ = 0;
};

}  // namespace berth::record
