// Turns the journal into the record's other files. One publication does these in order, and a kill
// between any two leaves every row in the record once:
//
//   1. It merges segments, if there are many.
//   2. It seals the journal's new samples into a segment.
//   3. It replaces run.h5, which has the events and joins the segments as virtual datasets.
//   4. It compacts the journal, if its tail is long. So run.h5 is never behind the checkpoint.
//   5. It removes the segments that were merged.
//
// A record with few samples has no segments: they stay in the journal, and run.h5 holds them too.
//
// HDF5 silently gives fill values for a source that has gone. So run.h5 also maps its rows to the
// files that will one day replace its segments, and a reader that still has it open finds them.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#include "record/folder/run_folder.hpp"
#include "record/storage/journal_writer.hpp"
#include "record/storage/record_view.hpp"

namespace berth::record {

/// The journal has lost rows that no other file can make up for.
class BrokenJournal : public std::runtime_error {
public:
    BrokenJournal() : std::runtime_error("its journal is damaged") {}
};

/// Tests lower these, to get a week's structure from a few rows.
struct StorageLimits {
    std::uint64_t most_plain_samples = 16'384;  ///< Beyond these, samples are sealed.
    std::uint64_t most_plain_events = 256;      ///< A live table of more is compressed.
    std::uint64_t least_tail_bytes = std::uint64_t{1} << 20U;  ///< That are worth a compaction.
    std::uint64_t most_bytes_joined_in_haste = std::uint64_t{8} << 20U;  ///< When a leg is cut off.
    std::size_t least_merged = 16;                                       ///< Segments of level 0.
    std::size_t most_merged = 128;
    std::size_t most_of_level_1 = 256;
};

/// One thread at a time. Its calls throw Hdf5Error and std::system_error, and may be tried again.
class Publisher {
public:
    Publisher(RunFolder folder, BeforeChange before_change, const StorageLimits& limits = {});

    [[nodiscard]] const StorageLimits& limits() const { return limits_; }

    /// How many events the last publication wrote.
    [[nodiscard]] std::uint64_t published_events() const { return published_events_; }

    /// For a run that is resumed: finds its segments, and removes what a kill left unfinished.
    void take_over(const RecordView& view);

    /// Step 1. It gives up if it is asked to stop.
    void merge_if_due(const std::stop_token& stop);

    /// Steps 2 to 5. Returns the position up to which the journal could be read.
    std::uint64_t publish(JournalWriter& journal);

    /// The same for the end of a leg. If the run has finished, or is small, run.h5 is made whole.
    std::uint64_t close(JournalWriter& journal);

    /// Writes the view as a whole run.h5 and a new journal, with this build's format and columns.
    /// Returns the journal's header.
    JournalHeader rewrite(const RecordView& view);

private:
    [[nodiscard]] bool is_plain(const RecordView& view) const;
    [[nodiscard]] RecordView view_of(const JournalWriter& journal) const;
    void publish(const RecordView& view, JournalWriter& journal, bool compacts);
    void write_checkpoint(const RecordView& view, CheckpointDraft& checkpoint) const;
    void adopt_whole_file(const RecordView& view);
    void seal(const RecordView& view);
    void write_hdf5(const RecordView& view, const JournalHeader& header, bool is_whole);
    void join_segments(Hdf5File& file, const Table& table) const;
    [[nodiscard]] std::filesystem::path next_forwarder() const;
    void retire_segments();
    void remove_strays();

    RunFolder folder_;
    BeforeChange before_change_;
    StorageLimits limits_;
    std::string run_id_;
    std::vector<Segment> segments_;
    RowCounts published_samples_{};
    std::uint64_t published_events_ = 0;
    bool has_strays_ = false;  ///< Files in run.segments that are no longer segments.
};

}  // namespace berth::record
