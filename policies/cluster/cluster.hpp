// The hardware that a run holds, as the policies see it.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "policies/core/ids.hpp"

namespace berth {

/// Hardware threads, by the operating system's numbers.
using CpuList = std::vector<int>;

/// A whole number, so that sums are exact.
using Bytes = double;
inline constexpr Bytes unlimited_bytes = std::numeric_limits<Bytes>::infinity();

enum class GpuVendor : std::uint8_t { nvidia, amd };

/// What a GPU's power sensor measures.
enum class SensorScope : std::uint8_t {
    gpu,
    with_processor,
    with_processor_and_memory,  ///< As on a GH200 or an MI300A.
};

/// What a rank can be given: a whole GPU, or a die, a partition or a MIG device of one.
struct Gpu {
    std::string uuid;
    std::string name;
    std::uint64_t memory_bytes = 0;
    std::uint64_t pci_address = 0;  ///< Orders the GPUs of a node as CUDA's PCI_BUS_ID does.
    std::string visible_as;         ///< In CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES.
    std::string board_uuid;         ///< The physical GPU, which is what has a meter.
    double board_share = 1;
    CpuList near_cpus;
    std::vector<std::string> nvlink_peers;  ///< By UUID.
    /// 0 if unknown. A part of a board has its share of the board's limit and resting power.
    double limit_watts = 0;
    double resting_watts = 0;  ///< The power when the run began; 0 if unknown.
    GpuVendor vendor = GpuVendor::nvidia;
    SensorScope sensor_scope = SensorScope::gpu;
    bool is_exclusive = false;  ///< Only one process at a time can open it, so it is never shared.

    [[nodiscard]] bool is_mig_device() const { return uuid.starts_with("MIG-"); }

    static auto fields(auto& self) {
        return std::tie(self.uuid, self.name, self.memory_bytes, self.pci_address, self.visible_as,
                        self.board_uuid, self.board_share, self.near_cpus, self.nvlink_peers,
                        self.limit_watts, self.resting_watts, self.vendor, self.sensor_scope,
                        self.is_exclusive);
    }
};

struct Slot {
    NodeId node{};
    int number = 0;  ///< The slot's number on its node, from 0.
    WorkerId worker{};
    std::optional<Gpu> gpu;
    CpuList cpus;
    int cores = 1;
    double cpu_threads = 1;  ///< Less than `cpus.size()` where slots have to share a core.
    int island = 0;          ///< The slot's island within its node; see interconnect.hpp.

    /// A gang's slots are all of one clique. A clique's GPUs are of one vendor, and those on one
    /// node can open each other, as NCCL and RCCL require.
    std::size_t clique = 0;

    [[nodiscard]] bool has_gpu_of(GpuVendor vendor) const { return gpu && gpu->vendor == vendor; }

    /// The memory that its tenants divide, if it is a GPU's and is known.
    [[nodiscard]] Bytes gpu_bytes() const {
        return gpu && gpu->memory_bytes > 0 ? static_cast<Bytes>(gpu->memory_bytes)
                                            : unlimited_bytes;
    }

    [[nodiscard]] bool can_be_shared() const { return !gpu || !gpu->is_exclusive; }

    /// The probe and the other built-in workloads have back ends for CPUs and for CUDA.
    [[nodiscard]] bool runs_built_ins() const { return !has_gpu_of(GpuVendor::amd); }
};

struct Node {
    std::string name;
    std::string cpu_model;
    WorkerId lead{};                    ///< The worker that reads the node's shared meters.
    std::vector<std::string> switches;  ///< From the node's own switch upwards, if known.
    Bytes ram_bytes = unlimited_bytes;  ///< The host memory that the run may use, if known.
};

/// Slots are numbered node by node, so a sorted list of them is in rank order.
using Slots = std::vector<SlotId>;

/// Whether each slot is of the kind that some jobs need.
using Pool = IdVector<SlotId, bool>;

struct Cluster {
    IdVector<NodeId, Node> nodes;
    IdVector<SlotId, Slot> slots;
    IdVector<PoolId, Pool> pools;

    [[nodiscard]] bool has_gpus() const;

    [[nodiscard]] std::size_t clique_count() const;

    /// A slot's name for people, such as "node3:1".
    [[nodiscard]] std::string label(SlotId slot) const;

    /// Sorted slots, split into one list a node.
    [[nodiscard]] std::vector<Slots> by_node(const Slots& sorted) const;

    /// The slots of one kind: "cpu", "gpu", or words of a GPU's name such as "A100".
    [[nodiscard]] Pool pool_of(std::string_view device, std::uint64_t least_memory_bytes) const;

    /// Adds the pool, unless `pools` has one of the same slots.
    [[nodiscard]] PoolId find_or_add(const Pool& pool);
};

/// Gives the slot a GPU that is known only from a profile or a record. The GPU's name gives its
/// vendor.
[[nodiscard]] Slot with_described_gpu(Slot slot, Gpu gpu);

/// Whether every word of `model` is a word of `device_name`, ignoring case and punctuation:
/// "a100 40gb" names "NVIDIA A100-SXM4-40GB", but "L4" does not name "NVIDIA L40S".
[[nodiscard]] bool names_device(std::string_view model, std::string_view device_name);

}  // namespace berth
