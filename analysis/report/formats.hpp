// The report's formats, one source file each. docs/report.md describes them.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "analysis/report/report.hpp"

namespace berth::analysis {

using WriteReport = std::string(const Report& report);

[[nodiscard]] std::string text_report(const Report& report);
[[nodiscard]] std::string json_report(const Report& report);
[[nodiscard]] std::string paper_report(const Report& report);
[[nodiscard]] std::string csv_report(const Report& report);
[[nodiscard]] std::string html_report(const Report& report);

/// The text, with all but the first few jobs of a run summed in one row.
[[nodiscard]] std::string short_report(const Report& report);

struct ReportFormat {
    std::string_view name;
    WriteReport* write;
};

inline constexpr std::array report_formats{
    ReportFormat{"text", text_report}, ReportFormat{"json", json_report},
    ReportFormat{"csv", csv_report},   ReportFormat{"paper", paper_report},
    ReportFormat{"html", html_report},
};

}  // namespace berth::analysis
