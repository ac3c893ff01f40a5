#pragma once

#include "runtime/jobs/report_line.hpp"

namespace berth::runtime {

/// Joins what the NCCL profiler plugin reports of a rank to what the rank reports itself. The
/// plugin's steps count until the rank gives one of its own; from then on they only fill in the
/// times that the rank leaves out.
class PluginSteps {
public:
    /// Returns whether the line is to be kept.
    [[nodiscard]] bool merge_into(ReportLine& line);

private:
    struct Step {
        Seconds seconds = 0;
        Seconds collective_seconds = 0;
    };

    std::optional<Step> latest_;
    std::optional<std::int64_t> own_step_;
    bool has_own_steps_ = false;
    bool has_own_times_ = false;
};

}  // namespace berth::runtime
