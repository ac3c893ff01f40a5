#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace berth::launcher {

/// A place in a log that may be growing, not be there yet, or have been removed as empty. The file
/// is opened for each read, which is when NFS looks for changes.
class LogFile {
public:
    explicit LogFile(std::filesystem::path path) : path_(std::move(path)) {}

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

    void skip_to_last(std::size_t lines);

    /// The next lines, or nothing at the end. One that is unfinished is kept back while the log
    /// `may_grow`. Throws InputError if the file is there but cannot be read.
    [[nodiscard]] std::string next(bool may_grow);

private:
    std::filesystem::path path_;
    std::uint64_t position_ = 0;
};

/// The text without colours, or anything else by which a job could work the reader's terminal.
[[nodiscard]] std::string fit_for_terminal(std::string_view text);

}  // namespace berth::launcher
