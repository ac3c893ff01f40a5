#pragma once

#include <memory>
#include <vector>

#include "policies/simulation/service_simulator.hpp"

namespace berth::testing {

/// A call of n items takes exactly `fixed_ms` + n x `ms_each`, up to 64 items.
inline SharedLatencyModel linear_model(double fixed_ms, double ms_each = 0) {
    std::vector<LatencyModel::Row> rows;
    for (std::size_t items = 1; items <= 64; ++items) {
        rows.push_back({items, {(fixed_ms + static_cast<double>(items) * ms_each) / 1000}});
    }
    return std::make_shared<LatencyModel>(std::move(rows));
}

inline RoutingRules rules_of(std::string_view dispatch, double target_ms, bool merges = false) {
    return {.latency_target = target_ms / 1000,
            .dispatch = dispatch_named(dispatch),
            .has_independent_items = merges};
}

}  // namespace berth::testing
