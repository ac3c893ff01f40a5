#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "base/scratch_folder.hpp"
#include "record/folder/run_folder.hpp"
#include "record/rows/rows.hpp"
#include "record/storage/journal.hpp"
#include "record/storage/row_packing.hpp"
#include "record/storage/snapshot.hpp"

namespace berth::record {

/// Reads a run that is finished, live or killed. It writes nothing in the run's folder and needs
/// no MPI. Where the journal is ahead of the HDF5 file, it reads a private snapshot of the journal.
class RecordReader {
public:
    /// Takes a run's folder, or an HDF5 file. Throws InputError for anything that is not a record.
    explicit RecordReader(const std::filesystem::path& path);

    [[nodiscard]] static RecordReader without_journal(const std::filesystem::path& hdf5) {
        return {hdf5, WithoutJournal{}};
    }

    /// How much of its journal the file holds. Throws Hdf5Error if it is no record, and InputError
    /// if it is a newer berth's.
    [[nodiscard]] static std::uint64_t journal_bytes_in(const Hdf5File& file,
                                                        const std::filesystem::path& path);
    [[nodiscard]] std::uint64_t journal_bytes() const {
        return journal_bytes_in(file_, record_path_);
    }

    [[nodiscard]] const RunFolder& folder() const { return folder_; }
    [[nodiscard]] const std::filesystem::path& record_path() const { return record_path_; }

    /// Visits some rows from `first` on, and returns how many: 0 at the end of the table.
    template <typename RowType>
    [[nodiscard]] std::size_t for_some(std::size_t first, const auto& on_row) const {
        if constexpr (requires { RowType::since_version; }) {
            if (file_.attribute(format_version_attribute) < RowType::since_version) return 0;
        }
        return read(RowType::table, columns_of<RowType>(), first, [&](std::string_view packed) {
            while (!packed.empty()) on_row(unpack_row<RowType>(packed));
        });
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

    /// Table by table.
    void for_every_row(const OnRow& on_row) const;

    /// For a record whose tables contradict each other.
    [[noreturn]] void reject(std::string_view cause) const;

private:
    struct WithoutJournal {};
    RecordReader(const std::filesystem::path& hdf5, WithoutJournal /*tag*/);

    [[nodiscard]] Hdf5File open_latest();
    [[nodiscard]] Hdf5File open_alone() const;
    std::size_t read(std::string_view table, const Columns& columns, std::size_t first,
                     const std::function<void(std::string_view)>& on_rows) const;

    RunFolder folder_;
    std::filesystem::path record_path_;
    std::optional<ScratchFolder> scratch_;
    Hdf5File file_;
};

}  // namespace berth::record
