#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "runtime/jobs/plugin_steps.hpp"
#include "runtime/jobs/report_fold.hpp"

namespace berth::runtime {

/// Follows a rank's report file. A plain file, unlike a pipe, never makes the rank wait. If a rank
/// writes faster than the limits for long, many lines are folded into one. That spares the
/// coordinator and the record, and keeps every sum.
class ReportTail {
public:
    static constexpr double most_lines_per_second = 10'000;
    static constexpr double most_bytes_per_second = 1 << 20;

    /// A burst of this many seconds' worth of lines is not folded.
    static constexpr Seconds longest_burst = 20;

    explicit ReportTail(std::string path) : path_(std::move(path)) {}

    /// The next lines, a bounded number at a time. Once `writer_has_ended`, a last line needs no
    /// newline.
    [[nodiscard]] std::vector<ReportLine> read(Time now, bool writer_has_ended);

    /// Whether the last `read` left lines that may be read at once.
    [[nodiscard]] bool is_behind() const { return is_behind_; }

    /// Warns once each of a malformed word, a flood, and a file that was written over.
    [[nodiscard]] std::optional<std::string> take_warning();

private:
    void take_bytes(std::string_view bytes);
    void continue_line(std::string_view text);
    void end_line(std::string_view text, std::int64_t times);
    void pass_on(ReportLine line, std::int64_t times);
    void end_fold();
    void mark(const char* metric);

    std::string path_;
    Descriptor file_;
    std::uint64_t offset_ = 0;
    ReportLine line_;   ///< The whole words of a line whose end has not come.
    std::string word_;  ///< The rest of that line.
    std::vector<ReportLine> lines_;
    std::int64_t step_ = -1;  ///< The last step, as the record numbers it.
    std::set<std::string> names_;
    std::string refused_;
    PluginSteps plugin_steps_;
    ReportFold fold_;
    Seconds credit_ = longest_burst;  ///< Grows with time, and is spent by passing lines on.
    Time credited_at_ = -never;
    bool is_folding_ = false;
    bool has_folded_ = false;
    bool has_warned_of_folding_ = false;
    bool has_dropped_names_ = false;
    bool was_overwritten_ = false;
    bool has_warned_of_overwriting_ = false;
    bool is_behind_ = false;
    bool has_warned_of_refusal_ = false;
};

}  // namespace berth::runtime
