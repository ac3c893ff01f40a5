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

    /// The GPUs that no control group keeps from the worker, including any that a variable hides.
    std::vector<std::string> reachable_gpus;

    /// `cores` before the launcher's binding was undone; empty if it was not.
    std::vector<CpuList> bound_cores;

    /// The user chose the launcher's binding. Only a worker on the launcher's node may know that.
    bool knows_binding_is_chosen = false;

    Bytes ram_bytes = unlimited_bytes;  ///< The host memory that the worker and its jobs may use.

    static auto fields(auto& self) {
        return std::tie(self.node, self.cpu_model, self.cores, self.gpus, self.numa_domains,
                        self.switches, self.reachable_gpus, self.bound_cores,
                        self.knows_binding_is_chosen, self.ram_bytes);
    }
};

/// A group of identical jobs that ask for cores and no GPU.
struct CpuJobs {
    std::size_t count = 1;
    std::size_t ranks = 1;
    std::size_t cores_per_rank = 1;
};

/// A node with GPUs has a slot for each, however many workers see it, with a share of the cores
/// near it. A node without has `cpu_slots_per_node` slots (by default one a worker) that split
/// its cores.
///
/// If every node has GPUs, each sets cores aside for `cpu_jobs`, a slot a core: as many as they can
/// use, up to a quarter of the node's, but enough for the widest of them. A GPU's last core is only
/// shared.
[[nodiscard]] Cluster lay_out_slots(const IdVector<WorkerId, Inventory>& workers,
                                    std::optional<int> cpu_slots_per_node,
                                    const std::vector<CpuJobs>& cpu_jobs = {});

}  // namespace berth
