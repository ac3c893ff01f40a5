#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtime/jobs/report_line.hpp"

namespace berth::runtime {

/// Makes one report line of many, from which each metric's sum and the count of steps still follow.
class ReportFold {
public:
    /// Adds that line `times` over. It began `steps` steps in all, and belongs to step `step`.
    void add(const ReportLine& line, std::int64_t times, std::int64_t steps, std::int64_t step);

    /// All that was added since the last call, if anything was.
    [[nodiscard]] std::optional<ReportLine> take();

private:
    struct Values {
        double last = 0;
        long double earlier = 0;
    };

    std::optional<ReportLine> line_;
    std::map<std::string, Values> metrics_;
};

}  // namespace berth::runtime
