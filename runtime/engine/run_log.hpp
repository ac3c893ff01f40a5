#pragma once

#include <functional>
#include <optional>

#include "record/storage/recorder.hpp"

namespace berth::runtime {

/// One leg's rows, on their way into the record. A leg numbers its slots, meters and pools from 0,
/// and in the record they follow those of the earlier legs.
class RunLog {
public:
    using Watcher = std::function<void(const record::Row&)>;

    /// Claims the folder. If `past` is given, the run that is there is read into it, and what a
    /// kill left open is closed. Throws InputError if the folder is taken or cannot be written.
    explicit RunLog(const record::RunFolder& folder, record::RunState* past = nullptr);

    /// A row of this leg, with the leg's own ids.
    void add(record::Row row);

    /// Adds a row that a later one revises unless the run is killed first. Watchers are not
    /// shown it.
    void add_provisional(record::Row row);

    /// A new revision of an earlier leg's row, with the record's ids.
    void amend(const record::Row& row);

    /// The watcher is shown each later row, with the record's ids.
    void watch(Watcher watcher) { watchers_.push_back(std::move(watcher)); }

    [[nodiscard]] record::Recorder& recorder() { return recorder_; }

private:
    void renumber(record::Row& row) const;

    record::Recorder recorder_;
    LegId leg_{};
    std::size_t slots_before_ = 0;
    std::size_t meters_before_ = 0;
    std::size_t pools_before_ = 0;
    std::vector<Watcher> watchers_;
};

}  // namespace berth::runtime
