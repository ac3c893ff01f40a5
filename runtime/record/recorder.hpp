#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "runtime/record/journal.hpp"
#include "runtime/record/renumbering.hpp"
#include "runtime/record/run_folder.hpp"

namespace berth {

/// Writes one leg of a live run's record: rows go to the journal at once, and a thread of its own
/// publishes the HDF5 file from it every few seconds, off the dispatch loop.
class Recorder {
public:
    /// Claims the folder. If `past` is given, a run that is there is read into it, has what it left
    /// open closed, and is carried on. Throws InputError if the folder is taken or cannot be
    /// written.
    explicit Recorder(const RunFolder& folder, RunDigest* past = nullptr);

    [[nodiscard]] Renumbering& numbering() { return numbering_; }
    [[nodiscard]] const std::vector<std::string>& earlier_metrics() const {
        return earlier_metrics_;
    }

    /// With the leg's own ids.
    void add(Row row);

    /// With the record's ids, for what belongs to an earlier leg.
    void amend(const Row& row);

    /// It is shown each later row, with the record's ids.
    void watch(std::function<void(const Row&)> watcher) { watchers_.push_back(std::move(watcher)); }

    /// Whether what was added now survives a kill. If not, it is kept for the next try.
    bool flush();

    /// Tries a small write, for a disk that is full may still have room in the journal's last
    /// block.
    void check_room();

    /// Why the folder could not be written, if that has ever been so.
    [[nodiscard]] const std::optional<std::string>& fault() const { return fault_; }

    /// Publishes now, so that the file is there from the start, and from then on by itself.
    void start_publishing();

    /// Publishes for the last time.
    void finish();

private:
    void close_what_was_left_open(RunDigest& past);
    void note_fault(const std::string& cause);
    void publish();
    void keep_publishing(const std::stop_token& stop);

    RunFolder folder_;
    JournalWriter journal_;
    Renumbering numbering_;
    std::vector<std::string> earlier_metrics_;
    std::vector<std::function<void(const Row&)>> watchers_;
    std::optional<std::string> fault_;
    std::atomic<bool> has_failed_to_publish_ = false;
    std::jthread publisher_;
};

}  // namespace berth
