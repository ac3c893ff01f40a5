// A run's standing, for people and for programs. `title` is its folder as the user names it.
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

/// The same, cut down to fit.
[[nodiscard]] std::string status_on_screen(const RunStatus& status, std::string_view title,
                                           Screen screen);

/// As in "3 of 8 ended (2 succeeded, 1 failed), 2 running, 3 queued".
[[nodiscard]] std::string job_counts(const RunStatus& status);

[[nodiscard]] std::string status_as_json(const RunStatus& status, std::string_view title,
                                         bool on_one_line);

}  // namespace berth::analysis
