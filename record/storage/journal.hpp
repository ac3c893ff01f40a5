// The run's truth while it lasts: an append-only file of rows, which survives a kill at any moment.
//
//   file  = "berthjnl", format version (u32), entry...
//   entry = length (u32), CRC-32 (u32), the encoded Row
//
// Reading stops at the first entry that fails its checksum. A kill can tear the last one; anything
// else is damage, which recovery.hpp deals with.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "record/rows/rows.hpp"

namespace berth::record {

inline constexpr std::size_t journal_header_bytes = 12;

using OnRow = std::function<void(Row&&)>;

class JournalWriter {
public:
    /// Goes on after the file's first `kept` bytes, and cuts off the rest.
    explicit JournalWriter(const std::filesystem::path& path, std::uint64_t kept = 0);

    void append(const Row& row);

    /// Hands what was appended to the kernel, after which it outlives this process. False, with
    /// `errno` set, if some of it is left for the next try.
    [[nodiscard]] bool flush();

    /// Where the journal ends, with what is not yet flushed.
    [[nodiscard]] std::uint64_t size() const { return flushed_ + pending_.size(); }

    /// Any thread may use it.
    [[nodiscard]] const Descriptor& file() const { return file_; }

private:
    Descriptor file_;
    std::uint64_t flushed_;
    std::string pending_;
};

/// Sees the file as long as it was when it was opened.
class JournalReader {
public:
    /// A file that is missing or has no header of berth's has no entries. Throws InputError if it
    /// cannot be read.
    explicit JournalReader(const std::filesystem::path& path);

    /// Nothing from the first entry that is not whole. Throws InputError for a whole one that is no
    /// row.
    [[nodiscard]] std::optional<Row> next();

    /// Where the next entry starts; 0 without a header.
    [[nodiscard]] std::uint64_t position() const { return position_; }

    /// To the start of an entry, which may lie beyond damage or beyond the end.
    void go_to(std::uint64_t position);

private:
    bool read(std::uint64_t count);

    std::filesystem::path path_;
    std::ifstream file_;
    std::uint64_t size_ = 0;
    std::uint64_t position_ = 0;
    std::string bytes_;
};

/// Reads on from `from`, which an earlier call returned, and returns where its whole entries
/// end. What is written meanwhile is left out.
std::uint64_t read_journal(const std::filesystem::path& path, const OnRow& on_row,
                           std::uint64_t from = 0);

/// Whether what follows the whole entries is nothing but what a kill or a crash of the node leaves:
/// the start of one more entry, and zeros.
[[nodiscard]] bool ends_in_a_tear(const std::filesystem::path& path, std::uint64_t whole_bytes);

}  // namespace berth::record
