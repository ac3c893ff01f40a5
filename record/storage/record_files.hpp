#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "record/folder/ownership.hpp"
#include "record/folder/run_folder.hpp"
#include "record/state/run_state.hpp"
#include "record/storage/journal.hpp"

namespace berth::record {

/// A live leg's hold on its folder: the journal and the HDF5 file, and whatever goes wrong with
/// them. The folder is held by a descriptor, so nothing is written into another that takes its
/// name. One thread appends and flushes; the rest may be called from any.
class RecordFiles {
public:
    /// If `past` is given, a run that is there is read into it. Throws InputError if the folder is
    /// taken, cannot be written, or has lost part of its record.
    RecordFiles(const RunFolder& folder, RunState* past);

    void append(const Row& row);

    /// Whether what was appended now survives a kill. If not, it is kept for the next try.
    bool flush();

    /// Waits for the disk, against the loss of the node, and renews the owner's heartbeat.
    bool sync();

    /// Whether the HDF5 file now holds all that was flushed. One thread at a time.
    bool publish();

    /// Whether the record is whole, on the disk, and where the user looks for it.
    [[nodiscard]] bool finish();

    /// Looks whether the folder is still there and has room, which the journal's last block may
    /// hide for a while.
    void check();

    /// Why the record could not be kept, if that has ever been so.
    [[nodiscard]] std::optional<std::string> fault() const;

private:
    [[nodiscard]] JournalWriter open_journal(RunState* past);
    void check_identity();
    void note_fault(std::string_view cause);

    RunFolder named_;
    Descriptor directory_;
    RunFolder held_;
    Ownership ownership_;
    JournalWriter journal_;
    std::optional<std::uint64_t> unflushed_outcome_;
    Seconds identity_checked_at_ = 0;

    std::atomic<std::uint64_t> flushed_ = 0;
    std::atomic<bool> is_lost_ = false;  ///< The folder's name leads to another run, or to none.
    std::atomic<bool> is_usurped_ = false;
    std::atomic<bool> has_warned_ = false;
    mutable std::mutex mutex_;
    std::optional<std::string> fault_;
};

}  // namespace berth::record
