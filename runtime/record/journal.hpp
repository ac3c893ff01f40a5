// The run's truth while it lasts: an append-only file of rows, which survives a kill at any moment.
//
//   file  = "berthjnl", format version (u32), entry...
//   entry = length (u32), CRC-32 (u32), the encoded Row
//
// A kill can tear the last entry. Reading stops at the first one that fails its checksum.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <string>

#include "runtime/base/descriptor.hpp"
#include "runtime/record/rows.hpp"

namespace berth {

inline constexpr std::size_t journal_header_bytes = 12;

using OnRow = std::function<void(Row&&)>;

class JournalWriter {
public:
    /// Locks the file for as long as it lives, so that two runs cannot share a folder. The file
    /// must be new, unless `on_earlier_row` is given; a torn last entry is then cut off.
    explicit JournalWriter(const std::filesystem::path& path, const OnRow& on_earlier_row = {});

    void append(const Row& row);

    /// Hands what was appended to the kernel, after which it outlives this process. False, with
    /// `errno` set, if some of it is left for the next try.
    [[nodiscard]] bool flush();

    /// Waits for the disk, against the loss of the node. Any thread may call this.
    void sync() const;

private:
    Descriptor file_;
    std::string pending_;
};

/// Sees the file as long as it was when it was opened.
class JournalReader {
public:
    /// Throws InputError.
    explicit JournalReader(const std::filesystem::path& path);

    /// Nothing from the first entry that is not whole. Throws InputError for a whole one that is no
    /// row.
    [[nodiscard]] std::optional<Row> next();

    /// Where the next entry starts.
    [[nodiscard]] std::uint64_t position() const { return position_; }
    void go_to(std::uint64_t position);

private:
    bool read(std::uint64_t count);

    std::filesystem::path path_;
    std::ifstream file_;
    std::uint64_t size_ = 0;
    std::uint64_t position_ = journal_header_bytes;
    std::string bytes_;
};

/// Reads on from `from`, which an earlier call returned, and returns where its whole entries
/// end. What is written meanwhile is left out.
std::uint64_t read_journal(const std::filesystem::path& path, const OnRow& on_row,
                           std::uint64_t from = 0);

/// Throws InputError.
[[noreturn]] void throw_in_use(const std::filesystem::path& journal);

/// Whether a JournalWriter has the file. Some file systems know of locks only on their own node.
[[nodiscard]] bool journal_is_locked(const std::filesystem::path& path);

}  // namespace berth
