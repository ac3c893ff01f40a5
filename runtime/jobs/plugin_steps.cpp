#include "runtime/jobs/plugin_steps.hpp"

#include <cmath>

namespace berth::runtime {

bool PluginSteps::merge_into(ReportLine& line) {
    if (const auto seconds = line.metric("nccl_step_seconds")) {
        const double collective = line.metric("nccl_collective_seconds").value_or(0);
        const bool is_sound = std::isnormal(*seconds) && 0 <= collective && collective <= *seconds;
        if (!is_sound) return false;
        latest_ = Step{*seconds, collective};
        line = {.seconds = seconds, .collective_seconds = collective};
        return !has_own_steps_;
    }
    const bool is_new_step = line.step && line.step != own_step_;
    if (line.step) own_step_ = line.step;
    has_own_steps_ |= line.step || line.seconds;
    has_own_times_ |= line.seconds.has_value();
    if (!latest_ || line.collective_seconds) return true;
    if (is_new_step && !has_own_times_) line.seconds = latest_->seconds;
    if (line.seconds) {
        line.collective_seconds = *line.seconds * latest_->collective_seconds / latest_->seconds;
    }
    return true;
}

}  // namespace berth::runtime
