#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "policies/cluster/cluster.hpp"

namespace berth::runtime {

struct MeteredGpu {
    std::string board_uuid;
    std::optional<double> rated_watts;  ///< For a GPU that reports no power limit.

    static auto fields(auto& self) { return std::tie(self.board_uuid, self.rated_watts); }
};

/// What one worker meters. A node's lead takes all that it can see, so that those readings are of
/// one instant; any other worker has only the GPUs that are hidden from the lead.
struct MeterDuty {
    std::vector<MeteredGpu> gpus;
    CpuList held_cpus;              ///< All CPUs that the run holds on the node.
    bool others_read_gpus = false;  ///< Other workers meter some of this node's GPUs.

    /// The widest sensor scope among the run's GPUs on the node, whoever reads them.
    SensorScope widest_scope = SensorScope::gpu;
    CpuList cpus_under_gpus;  ///< The CPUs that those GPUs' sensors include, if known.

    [[nodiscard]] bool is_lead() const { return !held_cpus.empty(); }

    /// Adds one of the run's GPUs on the node to a lead's duty.
    void note_gpu(const Gpu& gpu, bool is_read_by_lead) {
        others_read_gpus |= !is_read_by_lead;
        if (gpu.sensor_scope == SensorScope::gpu) return;
        widest_scope = std::max(widest_scope, gpu.sensor_scope);
        cpus_under_gpus.insert(cpus_under_gpus.end(), gpu.near_cpus.begin(), gpu.near_cpus.end());
    }

    static auto fields(auto& self) {
        return std::tie(self.gpus, self.held_cpus, self.others_read_gpus, self.widest_scope,
                        self.cpus_under_gpus);
    }
};

}  // namespace berth::runtime
