#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "record/folder/ownership.hpp"
#include "record/folder/run_folder.hpp"
#include "record/state/run_state.hpp"
#include "record/storage/journal_writer.hpp"
#include "record/storage/publisher.hpp"

namespace berth::record {

/// A live leg's hold on its folder: the record's files, and whatever goes wrong with
/// them. The folder is held by a descriptor, so nothing is written into another that takes its
/// name. One thread appends and flushes; the rest may be called from any.
class RecordFiles {
public:
    /// If `past` is given, a run that is there is read into it. Throws InputError if the folder is
    /// taken, cannot be written, or has lost part of its record.
    RecordFiles(const RunFolder& folder, RunState* past, const StorageLimits& limits);

    void append(const Row& row);

    /// Whether what was appended now survives a kill. If not, it is kept for the next try.
    bool flush();

    /// Waits for the disk, against the loss of the node, and renews the owner's heartbeat.
    bool sync();

    /// What the journal has that the HDF5 file lacks. A run that only waits still has `readings`.
    /// A `long_tail` wants compacting, and a `flood` is one with many rows that are not yet sealed.
    enum class Backlog : std::uint8_t { none, readings, rows, long_tail, flood };
    [[nodiscard]] Backlog backlog() const;

    /// Whether a publication takes only a moment.
    [[nodiscard]] bool is_small() const;

    /// Whether the HDF5 file now holds all that was flushed. One thread at a time.
    bool publish(const std::stop_token& stop = {});

    /// For the thread that publishes.
    [[nodiscard]] std::uint64_t published_events() const { return publisher_.published_events(); }

    /// Whether the record is whole, on the disk, and where the user looks for it.
    [[nodiscard]] bool finish();

    /// Looks whether the folder is still there and has room, which the journal's last block may
    /// hide for a while.
    void check();

    /// Why the record could not be kept, if that has ever been so.
    [[nodiscard]] std::optional<std::string> fault() const;

    [[nodiscard]] std::vector<std::string> take_warnings();

private:
    [[nodiscard]] JournalWriter open_journal(RunState* past);
    bool try_to_publish(const std::function<std::uint64_t()>& publish);
    void note_failure(std::string_view message);
    void check_identity();
    void note_fault(std::string_view cause);

    RunFolder named_;
    Descriptor directory_;
    RunFolder held_;
    Ownership ownership_;

    std::atomic<std::uint64_t> published_end_ = 0;
    std::atomic<std::uint64_t> progress_end_ = 0;  ///< Of the last flush of more than readings.
    std::atomic<bool> is_lost_ = false;  ///< The folder's name leads to another run, or to none.
    std::atomic<bool> is_usurped_ = false;
    std::atomic<bool> has_warned_ = false;
    mutable std::mutex mutex_;
    std::optional<std::string> fault_;
    std::vector<std::string> warnings_;

    Publisher publisher_;
    JournalWriter journal_;
    bool has_unflushed_outcome_ = false;
    bool has_unflushed_progress_ = false;
    Seconds identity_checked_at_ = 0;
};

}  // namespace berth::record
