// The report's formats, one source file each. docs/report.md describes them.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "launcher/report/project.hpp"

namespace berth {

[[nodiscard]] std::string report_as_text(const Project& project);
[[nodiscard]] std::string report_as_json(const Project& project);
[[nodiscard]] std::string report_as_csv(const Project& project);
[[nodiscard]] std::string report_as_paragraph(const Project& project);
[[nodiscard]] std::string report_as_html(const Project& project);

/// The text, with all but the first few jobs of a run summed in one row.
[[nodiscard]] std::string short_report(const Project& project);

struct ReportFormat {
    std::string_view name;
    std::string (*write)(const Project&);
};

inline constexpr std::array report_formats{
    ReportFormat{"text", report_as_text}, ReportFormat{"json", report_as_json},
    ReportFormat{"csv", report_as_csv},   ReportFormat{"paper", report_as_paragraph},
    ReportFormat{"html", report_as_html},
};

}  // namespace berth
