#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "policies/cluster/cluster.hpp"

namespace berth {

struct MeteredGpu {
    std::string board_uuid;
    std::optional<double> rated_watts;  ///< For one that does not tell even its power limit.

    static auto fields(auto& self) { return std::tie(self.board_uuid, self.rated_watts); }
};

/// What one worker meters. A node's lead takes all that it can see, so that those readings are of
/// one instant; any other worker has only the NVIDIA GPUs that are hidden from the lead.
struct MeterDuty {
    std::vector<MeteredGpu> nvidia_gpus;
    std::vector<std::string> amd_gpus;  ///< By PCI address.
    CpuList held_cpus;                  ///< All that the run holds on the node.
    bool others_read_gpus = false;      ///< On this node.

    [[nodiscard]] bool is_lead() const { return !held_cpus.empty(); }

    static auto fields(auto& self) {
        return std::tie(self.nvidia_gpus, self.amd_gpus, self.held_cpus, self.others_read_gpus);
    }
};

}  // namespace berth
