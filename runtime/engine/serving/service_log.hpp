// What a service writes to the record, and shows the user, as it runs.
#pragma once

#include "policies/mixing/replanning.hpp"
#include "runtime/engine/serving/replica_candidates.hpp"
#include "runtime/serving/traffic_meter.hpp"

namespace berth::runtime {

class ServiceLog {
public:
    /// The commands and the candidates must outlive the log.
    ServiceLog(Commands& commands, const ReplicaCandidates& candidates, Time now)
        : commands_(&commands), candidates_(&candidates), start_(now), window_start_(now) {}

    /// Windows lengthen as the service ages, so that the record stays small.
    [[nodiscard]] bool is_window_due(Time now) const;
    void add_window(const TrafficMeter::Counts& counts, Time now);

    /// Call it before `add_window`. Times take many rows, so they are written far less often.
    void add_tokens(TokenMeter& meter, Time now, bool is_last);

    /// Leaves out a plan that is much like the last.
    void add_plan(const PlanChoice& choice, double intensity, Time now);

private:
    Commands* commands_;
    const ReplicaCandidates* candidates_;
    Time start_;
    Time window_start_;
    Time timings_start_ = start_;
    PlanChoice last_choice_;
    bool was_short_ = false;
};

}  // namespace berth::runtime
