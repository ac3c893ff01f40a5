// The report's formats, one source file each. docs/report.md describes them.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "launcher/report/project.hpp"
#include "policies/core/name.hpp"

namespace berth {

template <Name>
std::string report_as(const Project& project);

/// The text, with all but the first few jobs of a run summed in one row.
[[nodiscard]] std::string short_report(const Project& project);

struct ReportFormat {
    std::string_view name;
    std::string (*write)(const Project&);
};

inline constexpr std::array report_formats{
    ReportFormat{"text", report_as<"text">}, ReportFormat{"json", report_as<"json">},
    ReportFormat{"csv", report_as<"csv">},   ReportFormat{"paper", report_as<"paper">},
    ReportFormat{"html", report_as<"html">},
};

}  // namespace berth
