// The HDF5 file holds the journal's rows up to a byte that it names. So where a journal is damaged
// or short before that byte, the record is the HDF5 file and then the rest of the journal.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "record/folder/run_folder.hpp"
#include "record/storage/journal.hpp"

namespace berth::record {

/// How much of its journal an HDF5 file holds; 0 if it is missing or cannot be read. Throws
/// InputError for one of a newer berth's.
[[nodiscard]] std::uint64_t published_bytes(const std::filesystem::path& hdf5);

/// The HDF5 file's rows, and then the journal's later ones. Returns where those end.
std::uint64_t read_around_damage(const std::filesystem::path& journal,
                                 const std::filesystem::path& hdf5, const OnRow& on_row);

/// Writes all of the record as the HDF5 file `out`, which never holds less than `published` does.
/// Returns how much of the journal that covers.
std::uint64_t write_whole_snapshot(const std::filesystem::path& journal,
                                   const std::filesystem::path& published,
                                   const std::filesystem::path& out);

/// For a reader that got so far: warns if the journal of a run that is over is damaged from there.
void warn_if_damaged(const RunFolder& folder, std::uint64_t whole_bytes);

struct Recovery {
    std::uint64_t journal_bytes = 0;  ///< That are whole.
    bool was_rebuilt = false;
};

/// Makes the journal of a run that is to be resumed whole, from the HDF5 file if need be. Its last
/// outcome ended at `outcomes_end`, if that is known. Throws InputError, which names `shown`, if
/// an outcome may be lost, as its job would then run again.
[[nodiscard]] Recovery recover_journal(const RunFolder& folder, const RunFolder& shown,
                                       std::optional<std::uint64_t> outcomes_end);

/// The record's rooms have no other way to speak.
void warn_of_record(std::string_view text);

}  // namespace berth::record
