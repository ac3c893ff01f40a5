#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/base/descriptor.hpp"
#include "runtime/jobs/plugin_steps.hpp"

namespace berth {

/// Follows a rank's report file. A plain file, unlike a pipe, never makes the rank wait. Of a rank
/// that writes faster than the limits for long, only the newest lines are read, so that it cannot
/// take up its worker, the coordinator or the record.
class ReportTail {
public:
    static constexpr double most_lines_per_second = 10'000;
    static constexpr double most_bytes_per_second = 1 << 20;

    /// So many seconds' worth may come at once.
    static constexpr Seconds longest_burst = 20;

    explicit ReportTail(std::string path) : path_(std::move(path)) {}

    /// The next lines, a bounded number at a time. Once `writer_has_ended`, a last line needs no
    /// newline.
    [[nodiscard]] std::vector<ReportLine> read(Time now, bool writer_has_ended);

    /// Whether the last `read` left some that may be read at once.
    [[nodiscard]] bool is_behind() const { return is_behind_; }

    /// Says what was first found wrong in the file, and that it was too fast, once each.
    [[nodiscard]] std::optional<std::string> take_complaint();

private:
    void skip_to_newest(std::uint64_t size);
    void end_line(std::vector<ReportLine>& lines);

    std::string path_;
    Descriptor file_;
    std::uint64_t offset_ = 0;
    std::string line_;
    std::string refused_;
    PluginSteps plugin_steps_;
    Seconds credit_ = longest_burst;  ///< Grows with time, and is spent by reading.
    Time credited_at_ = -never;
    bool is_over_limit_ = false;
    bool is_in_cut_line_ = false;
    bool has_skipped_ = false;
    bool has_told_of_skipping_ = false;
    bool is_behind_ = false;
    bool has_complained_ = false;
};

}  // namespace berth
