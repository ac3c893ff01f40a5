// The report's formats, one source file each. docs/report.md describes them.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "launcher/report/project.hpp"
#include "policies/core/declared.hpp"

namespace berth {

using WriteReport = std::string(const Project& project);

/// Other code than the table uses these two.
[[nodiscard]] std::string json_report(const Project& project);
[[nodiscard]] std::string paper_report(const Project& project);

/// The text, with all but the first few jobs of a run summed in one row.
[[nodiscard]] std::string short_report(const Project& project);

struct ReportFormat {
    std::string_view name;
    WriteReport* write;
};

inline constexpr std::array report_formats{
    ReportFormat{"text", BERTH_DECLARED(WriteReport, text_report)},
    ReportFormat{"json", json_report},
    ReportFormat{"csv", BERTH_DECLARED(WriteReport, csv_report)},
    ReportFormat{"paper", paper_report},
    ReportFormat{"html", BERTH_DECLARED(WriteReport, html_report)},
};

}  // namespace berth
