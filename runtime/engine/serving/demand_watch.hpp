#pragma once

#include "policies/mixing/accuracy_goal.hpp"
#include "policies/mixing/load_watch.hpp"
#include "runtime/engine/serving/service_spec.hpp"
#include "runtime/serving/traffic_meter.hpp"

namespace berth::runtime {

/// The loads to plan for: of the requests that leave the variant to the service, and of those that
/// ask for each by name.
class DemandWatch {
public:
    DemandWatch(const ServiceSpec& spec, Time now)
        : unnamed_(spec.scale_down_after, spec.setting.rules.on_time_target, spec.expected_load,
                   now),
          by_name_(spec.setting.variants.size(),
                   {spec.scale_down_after, spec.setting.rules.on_time_target, 0, now}) {}

    /// Takes in the totals, and gives the loads and the headroom.
    [[nodiscard]] Forecast forecast(const TrafficMeter::Counts& totals, bool is_settled, Time now) {
        Forecast loads;
        std::int64_t unnamed = totals.arrivals;
        for (std::size_t i = 0; i < by_name_.size(); ++i) {
            by_name_[i].add({now, totals.by_name[i]}, is_settled);
            loads.loads_by_name.push_back(by_name_[i].is_idle() ? 0 : by_name_[i].load());
            unnamed -= totals.by_name[i];
        }
        unnamed_.add({now, unnamed, totals.missed()}, is_settled);
        loads.load = unnamed_.load();
        loads.headroom = unnamed_.headroom();
        return loads;
    }

private:
    LoadWatch unnamed_;
    std::vector<LoadWatch> by_name_;
};

}  // namespace berth::runtime
