#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/base/descriptor.hpp"
#include "runtime/jobs/report_line.hpp"

namespace berth {

/// Follows a rank's report file. A plain file, unlike a pipe, never makes the rank wait.
class ReportTail {
public:
    explicit ReportTail(std::string path) : path_(std::move(path)) {}

    /// The next lines, a bounded number at a time. Once `writer_has_ended`, a last line needs no
    /// newline.
    [[nodiscard]] std::vector<ReportLine> read(bool writer_has_ended);

    /// Whether the last `read` left some unread.
    [[nodiscard]] bool is_behind() const { return is_behind_; }

    /// Says what was first found wrong in the file, once.
    [[nodiscard]] std::optional<std::string> take_complaint();

private:
    void end_line(std::vector<ReportLine>& lines);

    std::string path_;
    Descriptor file_;
    std::uint64_t offset_ = 0;
    std::string line_;
    std::string refused_;
    bool is_behind_ = false;
    bool has_complained_ = false;
};

}  // namespace berth
