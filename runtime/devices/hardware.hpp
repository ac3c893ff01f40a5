#pragma once

#include <filesystem>
#include <string>

#include "base/environment.hpp"
#include "policies/cluster/layout.hpp"
#include "runtime/devices/memory_limits.hpp"
#include "runtime/devices/node_gpus.hpp"

namespace berth::runtime {

/// What one worker finds on its node.
struct Hardware {
    Inventory inventory;
    NodeGpus gpus;
    MemoryLimits memory;
    std::filesystem::path sysfs_root;
};

/// Honours CUDA_VISIBLE_DEVICES and its AMD likes, and berth's own BERTH_NODE_NAME,
/// BERTH_NVML_LIBRARY and BERTH_SYSFS_ROOT. Undoes mpirun's default binding of this process.
[[nodiscard]] Hardware find_hardware(const Environment& environment);

}  // namespace berth::runtime
