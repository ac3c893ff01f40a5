#pragma once

#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "base/wakeup.hpp"
#include "record/folder/run_folder.hpp"
#include "record/storage/record_files.hpp"

namespace berth::record {

/// The leg is over, but its record is not whole where the user will look for it.
class RecordError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Writes one leg of a live run's record: rows go to the journal at once, and threads of its own
/// sync that and publish the HDF5 file, off the dispatch loop.
class Recorder {
public:
    /// Claims the folder. If `past` is given, a run that is there is read into it and carried on.
    /// Throws InputError if the folder is taken or cannot be written.
    explicit Recorder(const RunFolder& folder, RunState* past = nullptr,
                      const StorageLimits& limits = {});

    void add(const Row& row) { files_.append(row); }

    /// Whether what was added now survives a kill. If not, it is kept for the next try.
    bool flush();

    /// Looks for a fault that would explain why a job has failed.
    void check_folder() { files_.check(); }

    /// Why the folder could not be written, if that has ever been so.
    [[nodiscard]] std::optional<std::string> fault() const { return files_.fault(); }

    /// What the user should know and has not yet been told. Any thread may ask.
    [[nodiscard]] std::vector<std::string> take_warnings() { return files_.take_warnings(); }

    /// A small record is published before this returns, so that the file is there from the start.
    void start_publishing();

    /// For when a kill may be near. Requires `start_publishing`.
    void publish_soon();

    /// Publishes for the last time. If the last leg has finished, that copies the samples into the
    /// HDF5 file; otherwise its time does not grow with them. Throws RecordError.
    void finish();

private:
    void keep_syncing(const std::stop_token& stop);
    void keep_publishing(const std::stop_token& stop);

    RecordFiles files_;
    Wakeup backlog_grew_;
    std::atomic<bool> is_urgent_ = false;
    std::jthread syncer_;
    std::jthread publisher_;
};

}  // namespace berth::record
