#pragma once

#include <functional>
#include <future>

#include "base/descriptor.hpp"
#include "runtime/batch/batch_line.hpp"

namespace berth::runtime {

/// A batch's results, which are also its only memory: a request is done if it has a whole row here.
/// Rows are appended and synced on another thread, as a shared file system may stall for seconds.
class ResultsFile {
public:
    /// Shows the rows of earlier legs to `visit`, and changes nothing yet. Throws InputError if the
    /// file has been damaged by anything but a crash.
    ResultsFile(std::filesystem::path path, const std::function<void(const ResultKey&)>& visit);

    void add(std::string_view row) { unwritten_ += row; }

    /// Whether so much waits to be written that no more should be made.
    [[nodiscard]] bool is_behind() const;

    /// Starts to write what has been added, unless a write is under way. Throws std::runtime_error
    /// if one has failed.
    void write_some();

    /// Returns when all is written, and throws likewise.
    void write_all();

private:
    void append(std::string_view rows);
    [[nodiscard]] bool open();

    std::filesystem::path path_;
    std::optional<std::uint64_t> torn_at_;
    bool lacks_last_newline_ = false;
    bool has_failed_ = false;
    Descriptor file_;
    std::string unwritten_;
    std::future<void> writing_;  ///< Declared last, as its thread uses the other members.
};

}  // namespace berth::runtime
