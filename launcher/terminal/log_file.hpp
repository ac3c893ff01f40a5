#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace berth::launcher {

/// A place in a log that may be growing, not be there yet, or have been removed as empty. The file
/// is opened for each read, which is when NFS looks for changes.
class LogFile {
public:
    static constexpr std::uint64_t block_bytes = std::uint64_t{1} << 20U;

    explicit LogFile(std::filesystem::path path) : path_(std::move(path)) {}

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

    void skip_to_last(std::size_t lines);

    /// The next block, or nothing at the end. Throws InputError if the file is there but cannot be
    /// read.
    [[nodiscard]] std::string peek() const;
    void advance(std::size_t bytes) { position_ += bytes; }

private:
    std::filesystem::path path_;
    std::uint64_t position_ = 0;
};

}  // namespace berth::launcher
