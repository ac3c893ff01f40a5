// How berth logs puts several growing files into one stream, without cutting up their progress
// bars.
#pragma once

#include <memory>
#include <string>

#include "launcher/terminal/log_file.hpp"
#include "record/rows/job_rows.hpp"

namespace berth::launcher {

struct Log {
    std::string job;
    record::RankId of;
    std::string stream;
    LogFile file;
};

class LogPrinter {
public:
    virtual ~LogPrinter() = default;

    /// Prints some of what is new, and all of it unless the log `may_grow`. Returns whether to be
    /// called again for this log.
    [[nodiscard]] virtual bool print(Log& log, bool may_grow) = 0;

    /// Every log has had its turn.
    virtual void end_round() {}

    /// Returns whether anything was printed.
    virtual bool finish() = 0;
};

/// Prints an array of pieces.
[[nodiscard]] std::unique_ptr<LogPrinter> json_log_printer();

/// Prints the bytes as they were written. While one log is in the middle of a line, the others
/// wait for a few seconds.
[[nodiscard]] std::unique_ptr<LogPrinter> pipe_log_printer(bool has_headings);

/// Prints each line as it was left, and keeps those that are still being drawn at the foot of the
/// screen.
[[nodiscard]] std::unique_ptr<LogPrinter> terminal_log_printer(bool has_headings);

}  // namespace berth::launcher
