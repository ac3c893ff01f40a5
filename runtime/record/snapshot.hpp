#pragma once

#include <filesystem>

namespace berth {

/// Attributes of the HDF5 file's root.
inline constexpr const char* format_version_attribute = "format_version";
inline constexpr const char* journal_bytes_attribute = "journal_bytes";

/// Writes all that a journal holds as an HDF5 file, in memory that does not grow with the samples.
void write_snapshot(const std::filesystem::path& journal, const std::filesystem::path& hdf5);

/// Writes a snapshot beside `hdf5` and renames it into place. A reader therefore always opens a
/// whole file, and one that has the old file open keeps it.
void publish_snapshot(const std::filesystem::path& journal, const std::filesystem::path& hdf5);

}  // namespace berth
