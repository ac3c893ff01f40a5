// The places where a node may have meters. Each has a file, and a line in the table below.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "runtime/meters/choose_meters.hpp"

namespace berth::runtime {

/// The state of the search for meters. Each source meters only what no earlier one did, and notes
/// what it took.
struct MeterSearch {
    const Hardware* hardware = nullptr;
    const MeterDuty* duty = nullptr;
    Sampler* sampler = nullptr;
    RelaySensors relay;
    CpuList node_cpus;
    bool has_processors = false;
    CpuList cpus_left_over;  ///< Held threads that the processors' meters do not cover.
    bool has_memory = false;
    bool has_whole_node = false;  ///< If so, nothing is estimated, and the parts add up to it.
    std::vector<std::string> warnings;

    [[nodiscard]] record::MeterRow row(record::MeterKind kind, std::string identity) const {
        return {.node = hardware->inventory.node, .kind = kind, .identity = std::move(identity)};
    }
};

using AddMeters = void(MeterSearch& search);

void add_cray_meters(MeterSearch& search);
void add_gpu_meters(MeterSearch& search);
void add_grace_meters(MeterSearch& search);
void add_rapl_meters(MeterSearch& search);
void add_cpu_estimate(MeterSearch& search);
void add_memory_estimate(MeterSearch& search);

struct MeterSource {
    AddMeters* add = nullptr;
    bool is_for_every_worker = false;  ///< Otherwise only the node's lead uses the source.
};

/// Where two sources could meter the same part, the earlier does.
inline constexpr std::array meter_sources{
    MeterSource{.add = add_cray_meters, .is_for_every_worker = true},
    MeterSource{.add = add_gpu_meters, .is_for_every_worker = true},
    MeterSource{add_grace_meters},
    MeterSource{add_rapl_meters},
    MeterSource{add_cpu_estimate},
    MeterSource{add_memory_estimate},
};

}  // namespace berth::runtime
