// What a service writes to the record, and tells the user, as it runs.
#pragma once

#include "launcher/serve/replanner.hpp"
#include "launcher/serve/replica_candidates.hpp"
#include "runtime/serving/traffic_meter.hpp"

namespace berth::launcher {

class ServiceLog {
public:
    /// Both must outlive it.
    ServiceLog(runtime::RunLog& recorder, const ReplicaCandidates& candidates, Time now)
        : recorder_(&recorder), candidates_(&candidates), start_(now), window_start_(now) {}

    /// Windows lengthen as the service ages, so that the record stays small.
    [[nodiscard]] bool is_window_due(Time now) const;
    void add_window(const runtime::TrafficMeter::Counts& counts, Time now);

    /// Unless it is much like the last.
    void add_plan(const Replanner::Plan& plan, double intensity, Time now);

private:
    runtime::RunLog* recorder_;
    const ReplicaCandidates* candidates_;
    Time start_;
    Time window_start_;
    Replanner::Plan last_plan_;
    bool was_short_ = false;
};

}  // namespace berth::launcher
