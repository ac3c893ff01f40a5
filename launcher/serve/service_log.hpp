// What a service writes to the record, and tells the user, as it runs.
#pragma once

#include "launcher/serve/offers.hpp"
#include "launcher/serve/replanner.hpp"
#include "runtime/serving/traffic_meter.hpp"

namespace berth {

class ServiceLog {
public:
    /// Both must outlive it.
    ServiceLog(Recorder& recorder, const Offers& offers, Time now)
        : recorder_(&recorder), offers_(&offers), start_(now), window_start_(now) {}

    /// Windows lengthen as the service ages, so that the record stays small.
    [[nodiscard]] bool is_window_due(Time now) const;
    void add_window(const TrafficMeter::Counts& counts, Time now);

    /// Unless it is much like the last.
    void add_plan(const Replanner::Plan& plan, double intensity, Time now);

private:
    Recorder* recorder_;
    const Offers* offers_;
    Time start_;
    Time window_start_;
    Replanner::Plan last_plan_;
    bool was_short_ = false;
};

}  // namespace berth
