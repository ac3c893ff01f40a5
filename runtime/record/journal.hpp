// The run's truth while it lasts: an append-only file of rows, which survives a kill at any moment.
//
//   file  = "berthjnl", format version (u32), entry...
//   entry = length (u32), CRC-32 (u32), the encoded Row
//
// A kill can tear the last entry. Reading stops at the first one that fails its checksum.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "runtime/base/descriptor.hpp"
#include "runtime/record/rows.hpp"

namespace berth {

class JournalWriter {
public:
    /// Fails if the file exists, so two runs cannot share a folder. Locks it for as long as it
    /// lives.
    explicit JournalWriter(std::filesystem::path path);

    void append(const Row& row);

    /// Hands what was appended to the kernel, after which it outlives this process.
    void flush();

    /// Waits for the disk, against the loss of the node. Any thread may call this.
    void sync() const;

private:
    std::filesystem::path path_;
    Descriptor file_;
    std::string pending_;
};

/// Returns how many of the file's bytes were whole entries. What is written meanwhile is left out.
std::uint64_t read_journal(const std::filesystem::path& path,
                           const std::function<void(Row&&)>& on_row);

/// Whether a JournalWriter has the file. Some file systems know of locks only on their own node.
[[nodiscard]] bool journal_is_locked(const std::filesystem::path& path);

}  // namespace berth
