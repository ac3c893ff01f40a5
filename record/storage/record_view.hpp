// A record as of one moment, put together from its journal, its HDF5 file and its segments. Every
// reader of a record starts here, and so does its writer.
//
// The HDF5 file has all the rows up to a position of the journal, which it names. So where a
// journal is damaged or short before that, the record is that file and then the journal's rest.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "record/rows/migration.hpp"
#include "record/storage/hdf5.hpp"
#include "record/storage/journal.hpp"
#include "record/storage/latest_rows.hpp"
#include "record/storage/segments.hpp"

namespace berth::record {

/// Attributes of the HDF5 file's root.
namespace attribute {
inline constexpr const char* format_version = "format_version";
inline constexpr const char* journal_position = "journal_bytes";
inline constexpr const char* journal_header = "journal_header";
inline constexpr const char* latest_samples = "latest_samples";
}  // namespace attribute

/// An open run.h5.
struct PublishedFile {
    /// Throws Hdf5Error if it is no record, and InputError if it is a newer berth's.
    explicit PublishedFile(const std::filesystem::path& path);

    Hdf5File file;
    JournalHeader header;  ///< Of the journal that was written beside it.
    std::uint64_t position = 0;
    RowCounts samples{};
    bool is_whole = true;  ///< Its samples are in it, and not in segments.
};

/// Holds the journal's events in memory, and reads the samples where they lie. Throws Hdf5Error for
/// a damaged file, and InputError for a newer berth's.
class RecordView {
public:
    /// Which of the two is read if both have every row.
    enum class Prefer : std::uint8_t { hdf5, journal };

    /// Either file may be missing, and the journal's path may be empty.
    RecordView(std::filesystem::path hdf5, const std::filesystem::path& journal, Prefer prefer);

    [[nodiscard]] std::uint64_t row_count(const Table& table) const;
    [[nodiscard]] RowCounts sample_counts() const { return samples_; }

    /// Passes on some rows from `first` on, and returns how many: 0 at the end of the table.
    [[nodiscard]] std::uint64_t read_some(const Table& table, std::uint64_t first,
                                          const OnRow& on_row) const;
    void read_all(const Table& table, const OnRow& on_row, std::uint64_t first = 0) const;

    /// Table by table.
    void read_events(const OnRow& on_row) const;
    [[nodiscard]] const LatestSamples& latest_samples() const;
    [[nodiscard]] std::optional<RunRow> last_leg() const;

    /// The samples that are only in HDF5 files, and the files of this format that hold samples.
    [[nodiscard]] const RowCounts& sealed() const { return sealed_; }
    [[nodiscard]] std::vector<Segment> sample_files() const;

    /// Empty in the old formats.
    [[nodiscard]] const std::string& run_id() const { return run_id_; }

    /// The position up to which the view has the journal's rows; 0 if nothing could be read.
    [[nodiscard]] std::uint64_t end() const { return end_; }

    /// Nothing if the HDF5 file is missing or cannot be read, and then `hdf5_fault` says why.
    [[nodiscard]] const std::optional<PublishedFile>& published() const { return published_; }
    [[nodiscard]] const std::string& hdf5_fault() const { return hdf5_fault_; }
    [[nodiscard]] const JournalReader& journal() const { return journal_; }

    /// Whether the HDF5 file stands in for the journal, up to the offset where that breaks off.
    [[nodiscard]] bool is_from_hdf5() const { return is_from_hdf5_; }
    [[nodiscard]] std::uint64_t first_break() const { return first_break_; }

    /// The offset from which the journal's rows are left out for damage, if any are.
    [[nodiscard]] std::optional<std::uint64_t> damage() const;

    /// Whether the journal's checkpoint is broken, and no HDF5 file is new enough to stand in.
    [[nodiscard]] bool has_gap() const { return has_gap_; }

private:
    /// The entry at `offset` has the first of a table's rows from `first` on.
    struct Block {
        std::uint64_t first = 0;
        std::uint64_t offset = 0;
    };

    [[nodiscard]] bool can_trust_journal();
    void read_journal();
    void read_published(const PublishedFile& published, bool has_all_rows);
    void read_past(const PublishedFile& published);
    void add(const Row& row, std::uint64_t offset);
    [[nodiscard]] std::uint64_t read_sealed(const Table& table, std::uint64_t first,
                                            const OnRow& on_row) const;
    [[nodiscard]] std::uint64_t try_to_read_sealed(const Table& table, std::uint64_t first,
                                                   const OnRow& on_row) const;
    [[nodiscard]] std::uint64_t read_unsealed(const Table& table, std::uint64_t first,
                                              const OnRow& on_row) const;
    [[nodiscard]] bool has_own_whole_file() const;

    std::filesystem::path hdf5_path_;
    mutable std::string hdf5_fault_;
    mutable std::optional<PublishedFile> published_;
    mutable JournalReader journal_;
    mutable std::optional<std::vector<Segment>> segments_;

    RowMigration migration_;  ///< Of events. Samples are alike in every format.
    LatestEvents events_;
    RowCounts events_left_in_hdf5_{};  ///< Long tables that the journal adds nothing to.
    mutable LatestSamples latest_;
    /// The HDF5 file's, still encoded, since only a run that has not ended needs them.
    mutable std::optional<std::pair<Schema, std::string>> unread_latest_;
    RowCounts sealed_{};
    RowCounts samples_{};
    std::array<std::vector<Block>, table_count> blocks_;
    RowCounts last_entry_{};  ///< The offset of the last entry with rows of each table.

    std::string run_id_;
    std::uint64_t end_ = 0;
    std::uint64_t first_break_ = 0;
    std::uint64_t last_break_ = 0;
    bool is_from_hdf5_ = false;
    bool has_gap_ = false;
};

}  // namespace berth::record
