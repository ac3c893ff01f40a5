#include "runtime/workers/report_tail.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"

namespace berth::runtime {
namespace {

constexpr std::uint64_t bytes_per_read = 65536;

/// The size of each read of a flood. Until the writer has ended, there is one such read a turn.
constexpr std::uint64_t bytes_per_folding_read = 1 << 20;

constexpr std::size_t longest_word = 16384;

/// How many times `bytes` starts with its first `length`.
std::size_t repeats_of(std::string_view bytes, std::size_t length) {
    std::size_t same = length;
    while (bytes.substr(same).starts_with(bytes.substr(0, same))) same *= 2;
    return same / length;
}

}  // namespace

std::vector<ReportLine> ReportTail::read(Time now, bool writer_has_ended) {
    credit_ = std::min(longest_burst, credit_ + (now - std::exchange(credited_at_, now)));
    is_folding_ = credit_ <= 0;
    if (!is_folding_) end_fold();

    // An empty report is left unopened, because NFS cannot remove a file that is open.
    struct stat status{};
    if (!file_ && (writer_has_ended || (stat(path_.c_str(), &status) == 0 && status.st_size > 0))) {
        file_ = Descriptor::try_open(path_, O_RDONLY | O_NONBLOCK);
    }
    const std::uint64_t size = file_ ? file_.size() : 0;
    if (size < offset_) {
        offset_ = 0;
        line_ = {};
        word_.clear();
        if (!std::exchange(was_overwritten_, true)) mark(record::lines_lost_metric);
    }
    const std::uint64_t most = is_folding_ ? bytes_per_folding_read : bytes_per_read;
    const std::string bytes = file_.read_at(offset_, std::min(most, size - offset_));
    offset_ += bytes.size();
    const bool is_more = bytes.size() == most && offset_ < size;
    is_behind_ = is_more && (writer_has_ended || !is_folding_);
    take_bytes(bytes);
    if (writer_has_ended && !is_more) {
        end_line("", 1);
        end_fold();
    }
    if (!is_folding_) {
        credit_ -=
            std::max(static_cast<double>(bytes.size()) / most_bytes_per_second,
                     static_cast<double>(std::ranges::count(bytes, '\n')) / most_lines_per_second);
    }
    return std::exchange(lines_, {});
}

void ReportTail::take_bytes(std::string_view bytes) {
    // The first line may have begun earlier. A runaway loop writes the same one again and again.
    for (bool may_repeat = false; is_among('\n', bytes); may_repeat = is_folding_) {
        const std::size_t length = bytes.find('\n') + 1;
        const std::size_t times = may_repeat ? repeats_of(bytes, length) : 1;
        end_line(bytes.substr(0, length - 1), static_cast<std::int64_t>(times));
        bytes.remove_prefix(length * times);
    }
    continue_line(bytes);
}

void ReportTail::continue_line(std::string_view text) {
    if (const std::size_t blank = text.find_last_of(blanks); blank != std::string_view::npos) {
        word_ += text.substr(0, blank);
        line_ = parse_report_line(std::exchange(word_, {}), refused_, std::move(line_));
        text.remove_prefix(blank + 1);
    }
    if (word_.size() + text.size() > longest_word) {
        word_ = "=(too_long)";  // which is no key=number, whatever follows
    } else {
        word_ += text;
    }
    if (line_.metrics.size() > record::most_metric_names) {
        pass_on({.metrics = std::exchange(line_.metrics, {})}, 1);
    }
}

void ReportTail::end_line(std::string_view text, std::int64_t times) {
    ReportLine line = parse_report_line(word_ += text, refused_, std::exchange(line_, {}));
    word_.clear();
    const bool is_empty = !line.step && !line.begins_step_after(step_) && line.metrics.empty();
    if (!is_empty && plugin_steps_.merge_into(line)) pass_on(std::move(line), times);
}

void ReportTail::pass_on(ReportLine line, std::int64_t times) {
    const bool drops_names = std::erase_if(line.metrics, [this](const Metric& metric) {
                                 if (names_.size() < record::most_metric_names) {
                                     names_.insert(metric.name);
                                 }
                                 return !names_.contains(metric.name);
                             }) > 0;
    std::int64_t steps = 0;
    if (line.begins_step_after(step_)) {
        steps = line.seconds || line.collective_seconds ? times : 1;
        step_ = line.step.value_or(step_ + steps);
    }
    if (is_folding_) {
        fold_.add(line, times, steps, step_);
        has_folded_ = true;
    } else {
        lines_.push_back(std::move(line));
    }
    if (drops_names && !std::exchange(has_dropped_names_, true)) mark(record::names_dropped_metric);
}

void ReportTail::end_fold() {
    if (std::optional<ReportLine> line = fold_.take()) lines_.push_back(std::move(*line));
}

void ReportTail::mark(const char* metric) {
    end_fold();
    lines_.push_back({.bookkeeping = {{metric, 1}}});
}

std::optional<std::string> ReportTail::take_warning() {
    if (has_folded_ && !std::exchange(has_warned_of_folding_, true)) {
        return fmt::format(
            "{}: over {} lines or {} bytes a second, so the record keeps only some of its lines, "
            "with the last and the sums of the rest",
            path_, most_lines_per_second, most_bytes_per_second);
    }
    if (was_overwritten_ && !std::exchange(has_warned_of_overwriting_, true)) {
        return fmt::format("{}: it was written over, so its sums are unknown; append to it", path_);
    }
    if (refused_.empty() || std::exchange(has_warned_of_refusal_, true)) return std::nullopt;
    return fmt::format(
        "{}: ignoring {} and any more like it; report key=number, as in step=3 loss=0.42", path_,
        refused_);
}

}  // namespace berth::runtime
