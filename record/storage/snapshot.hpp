#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace berth::record {

/// Attributes of the HDF5 file's root.
inline constexpr const char* format_version_attribute = "format_version";
inline constexpr const char* journal_bytes_attribute = "journal_bytes";

/// Writes a journal's whole entries as an HDF5 file, in memory that does not grow with the samples,
/// and returns where they end. For a journal that stands in for another, `covers` is that one's
/// end.
std::uint64_t write_snapshot(const std::filesystem::path& journal,
                             const std::filesystem::path& hdf5,
                             std::optional<std::uint64_t> covers = {});

/// A file that is written beside the HDF5 file and renamed into its place. A reader therefore
/// always opens a whole file, and one that has the old file open keeps it.
class SnapshotDraft {
public:
    explicit SnapshotDraft(const std::filesystem::path& hdf5)
        : hdf5_(hdf5), path_(hdf5.parent_path() / ("." + hdf5.filename().string() + ".draft")) {}
    SnapshotDraft(const SnapshotDraft&) = delete;
    SnapshotDraft& operator=(const SnapshotDraft&) = delete;
    ~SnapshotDraft();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    void publish() const;

private:
    std::filesystem::path hdf5_;
    std::filesystem::path path_;
};

}  // namespace berth::record
