// Appending to the journal, and replacing it by a compacted one while that goes on.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

#include "record/storage/draft.hpp"
#include "record/storage/journal.hpp"

namespace berth::record {

/// A new journal, up to the end of its checkpoint. Throws std::system_error.
class CheckpointDraft {
public:
    CheckpointDraft(const std::filesystem::path& journal, std::string run_id);

    void add(const Row& row, EntryKind kind);

    /// The checkpoint stands for all before `position`, but for the `sealed` rows.
    void finish(std::uint64_t position, const RowCounts& sealed);

    [[nodiscard]] const JournalHeader& header() const { return header_; }
    [[nodiscard]] Draft& draft() { return draft_; }
    [[nodiscard]] Descriptor& file() { return file_; }

private:
    void write_entry();

    Draft draft_;
    Descriptor file_;
    JournalHeader header_;
    EntryBuilder entry_;
    EntryKind kind_{};
};

/// One thread appends and flushes, one other may `replace`, and any may call the rest.
class JournalWriter {
public:
    /// Starts a new run's journal.
    explicit JournalWriter(const std::filesystem::path& path);

    /// Goes on from the position `end`, and cuts off what follows it.
    JournalWriter(const std::filesystem::path& path, JournalHeader header, std::uint64_t end);

    void append(const Row& row);
    [[nodiscard]] bool has_unflushed() const { return has_unflushed_; }

    /// Hands what was appended to the kernel, after which it outlives this process. False, with
    /// `errno` set, if some of it is left for the next try.
    [[nodiscard]] bool flush();

    /// Waits for the disk. False, with `errno` set, on failure.
    [[nodiscard]] bool sync();

    /// The position up to which the journal is flushed.
    [[nodiscard]] std::uint64_t end() const { return end_; }

    /// Whether the tail has outgrown the checkpoint, so that compacting costs less than it saves.
    [[nodiscard]] bool has_tail_over(std::uint64_t least_bytes) const;

    /// For the thread that may `replace`.
    [[nodiscard]] const JournalHeader& header() const { return header_; }
    [[nodiscard]] std::filesystem::path open_path() const { return file()->path(); }

    /// Whether the journal's name still leads to the open file.
    [[nodiscard]] bool is_in_place() const;

    /// Moves what was flushed after the checkpoint into the draft, and goes on in that. Throws
    /// std::system_error, and then goes on as before.
    void replace(CheckpointDraft& checkpoint, const BeforeChange& before_change);

private:
    [[nodiscard]] std::shared_ptr<const Descriptor> file() const;
    void copy_tail(const Descriptor& to, std::uint64_t& from) const;

    std::filesystem::path path_;
    JournalHeader header_;
    EntryBuilder entry_;
    std::string pending_;
    bool has_unflushed_ = false;

    std::atomic<std::uint64_t> end_;
    std::atomic<std::uint64_t> tail_position_;
    std::atomic<std::uint64_t> checkpoint_bytes_;
    std::mutex syncing_;
    mutable std::mutex writing_;  ///< Also guards `file_`, and is never held across a sync.
    std::shared_ptr<const Descriptor> file_;
};

}  // namespace berth::record
