#include "policies/simulation/true_speeds.hpp"

#include <algorithm>

namespace berth {

std::vector<double> true_speeds(std::span<const TrueTenant> tenants, const Slot& slot,
                                DeviceId device, const PairTable* pairs) {
    if (pairs != nullptr && tenants.size() == 2 && tenants.front().shares) {
        const double of_host = pairs->speed(device, tenants[0].job_class, tenants[1].job_class);
        return {of_host > 0 ? of_host : 1,
                pairs->speed(device, tenants[1].job_class, tenants[0].job_class)};
    }
    double busy = 0;
    Bytes bytes = 0;
    std::size_t fitting = 0;
    for (const TrueTenant& tenant : tenants) {
        bytes += tenant.use.memory_bytes;
        if (fitting > 0 && bytes > slot.gpu_bytes()) break;
        ++fitting;
        // A sharer whose use is unknown is taken to fill the slot.
        busy += tenant.shares && tenant.use.busy == 0 ? 1 : tenant.use.busy;
    }
    std::vector<double> speeds(tenants.size());
    std::fill_n(speeds.begin(), fitting, 1 / std::max(1.0, busy));
    return speeds;
}

}  // namespace berth
