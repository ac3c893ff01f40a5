#include "runtime/worker/report_tail.hpp"

#include <fcntl.h>

#include <utility>

#include <fmt/format.h>

namespace berth {
namespace {

constexpr std::uint64_t bytes_per_read = 65536;

}  // namespace

std::vector<ReportLine> ReportTail::read(bool writer_has_ended) {
    if (!file_) file_ = Descriptor::try_open(path_, O_RDONLY | O_NONBLOCK);
    const std::uint64_t size = file_.size();
    if (size < offset_) {  // written with > and not >>
        offset_ = 0;
        line_.clear();
    }
    const std::string bytes = file_.read_at(offset_, std::min(bytes_per_read, size - offset_));
    offset_ += bytes.size();
    is_behind_ = bytes.size() == bytes_per_read;

    std::vector<ReportLine> lines;
    for (const char letter : bytes) {
        if (letter == '\n') {
            end_line(lines);
        } else if (line_.size() <= longest_report_line) {
            line_ += letter;
        }
    }
    if (writer_has_ended && !is_behind_) end_line(lines);
    return lines;
}

void ReportTail::end_line(std::vector<ReportLine>& lines) {
    if (line_.size() > longest_report_line) {
        if (refused_.empty()) {
            refused_ = fmt::format("(a line of over {} bytes)", longest_report_line);
        }
    } else if (!line_.empty()) {
        lines.push_back(parse_report_line(line_, refused_));
    }
    line_.clear();
}

std::optional<std::string> ReportTail::take_complaint() {
    if (refused_.empty() || std::exchange(has_complained_, true)) return std::nullopt;
    return fmt::format(
        "{}: ignoring {} and any more like it; report key=number, as in step=3 loss=0.42", path_,
        refused_);
}

}  // namespace berth
