#pragma once

#include <set>
#include <string>
#include <string_view>

#include "runtime/jobs/report_line.hpp"

namespace berth::runtime {

/// The names that a study's trials report, for when the one that it wants is not among them.
class FoundMetrics {
public:
    void add(const ReportLine& line);

    /// A few of them between spaces, the most like `wanted` first, and then "..." if there are
    /// more.
    [[nodiscard]] std::string nearest_to(std::string_view wanted) const;

private:
    std::set<std::string> names_;
};

}  // namespace berth::runtime
