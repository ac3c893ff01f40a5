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
    std::optional<double> rated_watts;  ///< For one that does not tell even its power limit.

    static auto fields(auto& self) { return std::tie(self.board_uuid, self.rated_watts); }
};

/// What one worker meters. A node's lead takes all that it can see, so that those readings are of
/// one instant; any other worker has only the GPUs that are hidden from the lead.
struct MeterDuty {
    std::vector<MeteredGpu> gpus;
    CpuList held_cpus;              ///< All that the run holds on the node.
    bool others_read_gpus = false;  ///< On this node.

    /// Among the GPUs that the run holds on the node, whoever reads them.
    SensorScope widest_scope = SensorScope::gpu;
    CpuList cpus_under_gpus;  ///< That their sensors measure, if it is known which.

    [[nodiscard]] bool is_lead() const { return !held_cpus.empty(); }

    /// Tells a lead of one of the run's GPUs on its node.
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
