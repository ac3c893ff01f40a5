// How jobs really fare on one slot together, in a simulation.
#pragma once

#include <span>
#include <vector>

#include "policies/cluster/device_kinds.hpp"
#include "policies/learning/observations.hpp"
#include "policies/sharing/pair_table.hpp"

namespace berth {

struct TrueTenant {
    ClassId job_class{};
    Utilisation use;
    bool shares =
        false;  ///< Otherwise it has a fraction, and its length is already that with neighbours.
};

/// Each tenant's speed over its own when alone. The last is the newest, and has 0 if it does not
/// fit beside the others.
[[nodiscard]] std::vector<double> true_speeds(std::span<const TrueTenant> tenants, const Slot& slot,
                                              DeviceId device, const PairTable* pairs);

}  // namespace berth
