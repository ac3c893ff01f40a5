#include "runtime/jobs/gpu_variables.hpp"

#include <algorithm>

#include "runtime/devices/visible_gpus.hpp"

namespace berth::runtime {
namespace {

bool is_amds(const Slot& slot) {
    return slot.has_gpu_of(GpuVendor::amd);
}

/// Whether the slots' node has AMD GPUs. With no slots given, any node counts.
bool may_be_beside_amds(const Cluster& cluster, const Slots& on_one_node) {
    if (on_one_node.empty()) return std::ranges::any_of(cluster.slots, is_amds);
    const NodeId node = cluster.slots[on_one_node.front()].node;
    return std::ranges::any_of(std::ranges::equal_range(cluster.slots, node, {}, &Slot::node),
                               is_amds);
}

}  // namespace

std::vector<Variable> gpu_variables(const Cluster& cluster, const Slots& on_one_node) {
    // All of the job's GPUs on the node, in PCI order: scripts call set_device(LOCAL_RANK), and
    // some NCCL releases give wrong results when the list is in any other order.
    std::string list;
    for (const SlotId slot : on_one_node) {
        if (const auto& gpu = cluster.slots[slot].gpu) {
            list += (list.empty() ? "" : ",") + gpu->visible_as;
        }
    }
    if (!on_one_node.empty() && is_amds(cluster.slots[on_one_node.front()])) {
        // HIP and OpenCL would apply their own lists to the GPUs that ROCm's list leaves.
        return {{rocr_devices, list}, {hip_devices}, {cuda_devices}, {opencl_devices}};
    }
    std::vector<Variable> variables{{cuda_devices, list.empty() ? "-1" : list},
                                    {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}};
    if (may_be_beside_amds(cluster, on_one_node)) {
        // PyTorch counts the entries of ROCm's list without reading them, unless HIP's is set.
        variables.insert(variables.end(), {{rocr_devices, "-1"}, {hip_devices, "-1"}});
    }
    return variables;
}

}  // namespace berth::runtime
