// The places where a node may have meters. Each has a file, and a line in choose_meters.
#pragma once

#include <string>
#include <vector>

#include "policies/core/name.hpp"
#include "runtime/devices/hardware.hpp"
#include "runtime/meters/duty.hpp"
#include "runtime/meters/sampler.hpp"

namespace berth {

/// Handed from source to source. Each meters only what no earlier one did, and notes what it took.
struct MeterSearch {
    const Hardware* hardware = nullptr;
    const MeterDuty* duty = nullptr;
    Sampler* sampler = nullptr;
    CpuList node_cpus;
    bool has_processors = false;
    bool has_memory = false;
    bool has_whole_node = false;  ///< Then nothing is estimated, so that the parts add up to it.
    std::vector<std::string> warnings;

    [[nodiscard]] MeterRow row(MeterKind kind, std::string identity) const {
        return {.node = hardware->inventory.node, .kind = kind, .identity = std::move(identity)};
    }
};

template <Name>
void add_meters(MeterSearch& search);

}  // namespace berth
