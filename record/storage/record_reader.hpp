#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "record/folder/run_folder.hpp"
#include "record/storage/schema.hpp"

namespace berth::record {

class RecordView;

/// Reads a run that is finished, live or killed, as of the moment when it was opened. It writes
/// nothing, needs no MPI, and holds no more than a block of the samples in memory.
class RecordReader {
public:
    /// Takes a run's folder, or an HDF5 file. Throws InputError for anything that is not a record.
    explicit RecordReader(const std::filesystem::path& path);

    [[nodiscard]] const RunFolder& folder() const { return folder_; }
    [[nodiscard]] const std::filesystem::path& record_path() const { return record_path_; }

    /// What had to be left out, in words for the user.
    [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

    /// Visits some rows from `first` on, and returns how many: 0 at the end of the table.
    template <typename RowType>
    [[nodiscard]] std::size_t for_some(std::size_t first, const auto& on_row) const {
        return read(table_of<RowType>(), first,
                    [&](Row&& row) { on_row(std::get<RowType>(std::move(row))); });
    }

    template <typename RowType>
    void for_each(const auto& on_row) const {
        std::size_t first = 0;
        while (const std::size_t count = for_some<RowType>(first, on_row)) first += count;
    }

    template <typename RowType>
    [[nodiscard]] std::vector<RowType> all() const {
        std::vector<RowType> rows;
        for_each<RowType>([&](RowType row) { rows.push_back(std::move(row)); });
        return rows;
    }

    /// Every row that is no sample, table by table.
    void for_events(const OnRow& on_row) const;

    /// The few samples that RunState::apply needs after the events. From format 3 on, their cost
    /// does not grow with the run's length.
    void for_latest_samples(const OnRow& on_row) const;

    /// For a record whose tables contradict each other.
    [[noreturn]] void reject(std::string_view cause) const;

private:
    friend class RunWatch;

    RecordReader(const std::filesystem::path& path, bool prefers_journal);
    void check_what_was_read();
    [[nodiscard]] std::size_t read(const Table& table, std::size_t first,
                                   const OnRow& on_row) const;

    RunFolder folder_;
    std::filesystem::path record_path_;
    std::shared_ptr<const RecordView> view_;
    std::vector<std::string> warnings_;
};

/// Throws the InputError for a damaged HDF5 file or segment.
[[noreturn]] void reject_record(const std::filesystem::path& hdf5, std::string_view cause);

}  // namespace berth::record
