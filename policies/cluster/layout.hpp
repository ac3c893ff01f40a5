// Turns what each worker can see into one list of slots, each with one owner.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "policies/cluster/cluster.hpp"

namespace berth {

/// What one worker may use.
struct Inventory {
    std::string node;
    std::string cpu_model;
    std::vector<CpuList> cores;  ///< Each core's hardware threads, neighbouring cores together.
    std::vector<Gpu> gpus;
    std::vector<CpuList> numa_domains;
    std::vector<std::string> switches;  ///< From the node's own upwards.

    static auto fields(auto& self) {
        return std::tie(self.node, self.cpu_model, self.cores, self.gpus, self.numa_domains,
                        self.switches);
    }
};

/// A node with GPUs has a slot for each, however many workers see it, with a share of the cores
/// near it. A node without has `cpu_slots_per_node` slots (by default one a worker) that split
/// its cores.
[[nodiscard]] Cluster lay_out_slots(const IdVector<WorkerId, Inventory>& workers,
                                    std::optional<int> cpu_slots_per_node);

}  // namespace berth
