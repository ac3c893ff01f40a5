#include "runtime/worker/report_tail.hpp"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace berth {
namespace {

constexpr std::uint64_t bytes_per_read = 65536;

}  // namespace

std::vector<ReportLine> ReportTail::read(Time now, bool writer_has_ended) {
    credit_ = std::min(longest_burst, credit_ + (now - std::exchange(credited_at_, now)));
    is_over_limit_ |= credit_ <= 0;
    is_behind_ = false;
    if (credit_ <= 0 && !writer_has_ended) return {};

    if (!file_) file_ = Descriptor::try_open(path_, O_RDONLY | O_NONBLOCK);
    const std::uint64_t size = file_.size();
    if (size < offset_) {  // written with > and not >>
        offset_ = 0;
        line_.clear();
    }
    if (std::exchange(is_over_limit_, false)) skip_to_newest(size);
    const std::string bytes = file_.read_at(offset_, std::min(bytes_per_read, size - offset_));
    offset_ += bytes.size();
    is_behind_ = bytes.size() == bytes_per_read && offset_ < size;
    credit_ -=
        std::max(static_cast<double>(bytes.size()) / most_bytes_per_second,
                 static_cast<double>(std::ranges::count(bytes, '\n')) / most_lines_per_second);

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

void ReportTail::skip_to_newest(std::uint64_t size) {
    if (size - offset_ <= bytes_per_read) return;
    offset_ = size - bytes_per_read;
    is_in_cut_line_ = has_skipped_ = true;
}

void ReportTail::end_line(std::vector<ReportLine>& lines) {
    if (std::exchange(is_in_cut_line_, false)) line_.clear();
    if (line_.size() > longest_report_line) {
        if (refused_.empty()) {
            refused_ = fmt::format("(a line of over {} bytes)", longest_report_line);
        }
    } else if (!line_.empty()) {
        ReportLine line = parse_report_line(line_, refused_);
        if (plugin_steps_.merge_into(line)) lines.push_back(std::move(line));
    }
    line_.clear();
}

std::optional<std::string> ReportTail::take_complaint() {
    if (has_skipped_ && !std::exchange(has_told_of_skipping_, true)) {
        return fmt::format(
            "{}: over {} lines or {} bytes a second, so the record keeps only some of its lines, "
            "and "
            "the last; report less often",
            path_, most_lines_per_second, most_bytes_per_second);
    }
    if (refused_.empty() || std::exchange(has_complained_, true)) return std::nullopt;
    return fmt::format(
        "{}: ignoring {} and any more like it; report key=number, as in step=3 loss=0.42", path_,
        refused_);
}

}  // namespace berth
