#pragma once

#include <thread>

#include "runtime/record/journal.hpp"
#include "runtime/record/run_folder.hpp"

namespace berth {

/// Writes a live run's record: rows go to the journal at once, and a thread of its own publishes
/// the HDF5 file from it every few seconds, off the dispatch loop.
class Recorder {
public:
    /// Claims the folder. Throws InputError if it is taken or cannot be written.
    explicit Recorder(const RunFolder& folder);

    void add(const Row& row) { journal_.append(row); }

    /// What was added now survives a kill.
    void flush() { journal_.flush(); }

    /// Publishes now, so that the file is there from the start, and from then on by itself.
    void start_publishing();

    /// Publishes for the last time.
    void finish();

private:
    void publish();
    void keep_publishing(const std::stop_token& stop);

    RunFolder folder_;
    JournalWriter journal_;
    std::jthread publisher_;
};

}  // namespace berth
