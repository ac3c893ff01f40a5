// A run's status, for people and for programs. `title` is its folder as the user names it.
#pragma once

#include <string>

#include "analysis/status/run_status.hpp"

namespace berth::analysis {

struct Screen {
    std::size_t rows = 24;
    std::size_t columns = 80;
};

inline constexpr std::size_t usual_table_rows = 10;

[[nodiscard]] std::string status_as_text(const RunStatus& status, std::string_view title,
                                         std::size_t most_table_rows);

/// The text, cut down to fit.
[[nodiscard]] std::string status_on_screen(const RunStatus& status, std::string_view title,
                                           Screen screen);

/// What a leg prints at its end when the report would take too long: why it stopped, what became of
/// the jobs, and how to get the costs. `run` has the leg's last row, and `folder` is quoted for a
/// shell. Reads nothing, so its time does not depend on the samples.
[[nodiscard]] std::string closing_summary(const record::RunState& run, std::string_view folder);

/// As in "3 of 8 ended (2 succeeded, 1 failed), 2 running, 3 queued".
[[nodiscard]] std::string job_counts(const RunStatus& status);

[[nodiscard]] std::string status_as_json(const RunStatus& status, std::string_view title,
                                         bool on_one_line);

}  // namespace berth::analysis
